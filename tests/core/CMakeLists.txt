voxwarp_add_test_program(core voxwarp_core)
voxwarp_register_tests(test-core core.)
voxwarp_register_tests(test-core core.reversed. VOXWARP_TEST_DEVICE=reversed)
