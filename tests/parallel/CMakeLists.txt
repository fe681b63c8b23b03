voxwarp_add_test_program(parallel voxwarp_core)
voxwarp_register_tests(test-parallel parallel.)
