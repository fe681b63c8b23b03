voxwarp_add_test_program(end_to_end voxwarp_app)
add_dependencies(test-end_to_end voxwarp)
voxwarp_register_tests(test-end_to_end end_to_end.)
