voxwarp_add_test_program(data voxwarp_data)
voxwarp_register_tests(test-data data.)
