voxwarp_add_test_program(app voxwarp_app)
voxwarp_register_tests(test-app app.)
