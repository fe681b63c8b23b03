# The app's readers load the reference files and the tests' configs.
voxwarp_add_test_program(models voxwarp_models voxwarp_app)
voxwarp_register_tests(test-models models.)
