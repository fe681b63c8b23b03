# The installed library, voxwarp::voxwarp. It is shared and holds every layer below the program, so a
# host program needs none of our dependencies' headers, and sees only what include/voxwarp declares.

add_library(voxwarp_library SHARED $<TARGET_OBJECTS:voxwarp_workflow>
                                   $<TARGET_OBJECTS:voxwarp_engine> $<TARGET_OBJECTS:voxwarp_data>)
add_library(voxwarp::voxwarp ALIAS voxwarp_library)
set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
set_target_properties(voxwarp_library PROPERTIES
  OUTPUT_NAME voxwarp EXPORT_NAME voxwarp LINK_DEPENDS "${exports}" LINKER_LANGUAGE CXX
  # Later releases keep the headers' meaning, but their structs may grow.
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(voxwarp_library PRIVATE voxwarp_workflow voxwarp_gpu)
target_link_options(voxwarp_library PRIVATE "LINKER:--version-script=${exports}")
target_compile_features(voxwarp_library INTERFACE cxx_std_20)
target_include_directories(voxwarp_library INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)

include(CMakePackageConfigHelpers)
set(version_file "${PROJECT_BINARY_DIR}/generated/voxwarpConfigVersion.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY AnyNewerVersion)
install(TARGETS voxwarp_library EXPORT voxwarp LIBRARY DESTINATION lib COMPONENT library)
install(DIRECTORY include/voxwarp DESTINATION include COMPONENT library)
install(EXPORT voxwarp FILE voxwarpConfig.cmake NAMESPACE voxwarp:: DESTINATION lib/cmake/voxwarp
        COMPONENT library)
install(FILES "${version_file}" DESTINATION lib/cmake/voxwarp COMPONENT library)
