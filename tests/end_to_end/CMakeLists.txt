find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

voxwarp_add_test_program(end_to_end voxwarp_app nlohmann_json::nlohmann_json PkgConfig::xxhash
                         $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
add_dependencies(test-end_to_end voxwarp)
voxwarp_register_tests(test-end_to_end end_to_end.)
