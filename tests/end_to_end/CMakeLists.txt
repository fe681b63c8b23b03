find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

voxwarp_add_test_program(end_to_end voxwarp_app nlohmann_json::nlohmann_json
                         $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
add_dependencies(test-end_to_end voxwarp)
voxwarp_register_tests(test-end_to_end end_to_end.)
