find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
voxwarp_add_test_program(cpu voxwarp_core hwy::hwy OpenMP::OpenMP_CXX)
voxwarp_register_tests(test-cpu cpu.)
