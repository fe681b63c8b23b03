voxwarp_add_test_program(app voxwarp_app)
add_dependencies(test-app voxwarp)
voxwarp_register_tests(test-app app.)
