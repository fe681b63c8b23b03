voxwarp_add_test_program(cpu voxwarp_core)
voxwarp_register_tests(test-cpu cpu.)
