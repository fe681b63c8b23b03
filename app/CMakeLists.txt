find_package(CLI11 REQUIRED)
find_package(GIF REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
# LevelDB's own package file would link Snappy too, and need its development package.
find_library(LEVELDB_LIBRARY leveldb REQUIRED)
find_path(LEVELDB_INCLUDE_DIR leveldb/table.h REQUIRED)

voxwarp_add_layer(app EXCLUDE "^app/main\\.cpp$")
include(report/Assets.cmake)
target_sources(voxwarp_app PRIVATE "${report_assets_source}")
voxwarp_optimise_lightly(voxwarp_app)
target_include_directories(voxwarp_app SYSTEM PRIVATE "${LEVELDB_INCLUDE_DIR}")
target_link_libraries(voxwarp_app
  PUBLIC voxwarp_core voxwarp_models voxwarp_data
  # yaml-cpp's target moved into a namespace in version 0.8.
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::xxhash PkgConfig::isal GIF::GIF
          JPEG::JPEG "${LEVELDB_LIBRARY}"
          $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

# main() alone: a program is this and a GPU back end.
include(Version.cmake)
add_library(voxwarp_main OBJECT main.cpp "${version_source}")
add_dependencies(voxwarp_main voxwarp_version)
target_link_libraries(voxwarp_main PUBLIC voxwarp_app)

add_executable(voxwarp)
target_link_libraries(voxwarp PRIVATE voxwarp_main voxwarp_gpu)
install(TARGETS voxwarp DESTINATION bin)

# The build tree is laid out like an install prefix, so one rule finds the shipped configs.
file(MAKE_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${PROJECT_BINARY_DIR}/share/voxwarp")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/configs" "${PROJECT_BINARY_DIR}/share/voxwarp/configs"
     SYMBOLIC)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/configs" DESTINATION share/voxwarp)
foreach(command train predict)
  file(CREATE_LINK voxwarp "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${command}" SYMBOLIC)
  install(FILES "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${command}" DESTINATION bin)
endforeach()
