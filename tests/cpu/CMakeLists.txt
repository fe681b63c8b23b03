find_package(hwy REQUIRED)
voxwarp_add_test_program(cpu voxwarp_core hwy::hwy)
voxwarp_register_tests(test-cpu cpu.)
