find_package(PkgConfig REQUIRED)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf)
find_program(PROTOC_PROGRAM protoc REQUIRED)

# Compiles <name>.proto of the current folder into `target`, which may include "<name>.pb.h".
function(voxwarp_add_messages target name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/messages")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${folder}/${name}.pb.cc" "${folder}/${name}.pb.h"
                     COMMAND "${PROTOC_PROGRAM}" "--cpp_out=${folder}" ${name}.proto
                     WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
                     DEPENDS ${name}.proto "${PROTOC_PROGRAM}" VERBATIM)
  set_source_files_properties("${folder}/${name}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE "${folder}/${name}.pb.cc")
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
  target_link_libraries(${target} PRIVATE PkgConfig::protobuf)
endfunction()
