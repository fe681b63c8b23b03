voxwarp_add_test_program(core voxwarp_core)
voxwarp_register_tests(test-core core.)
