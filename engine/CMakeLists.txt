find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

voxwarp_add_layer(engine PUBLISHES registration.h training.h voxwarp.h)
voxwarp_optimise_lightly(voxwarp_engine)
target_link_libraries(voxwarp_engine
  PUBLIC voxwarp_models voxwarp_data
  # yaml-cpp's target moved into a namespace in version 0.8.
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::xxhash
          $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
