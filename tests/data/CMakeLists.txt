find_package(ITK REQUIRED COMPONENTS ITKNIFTI)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

voxwarp_add_test_program(data voxwarp_data nlohmann_json::nlohmann_json PNG::PNG
                         ${HDF5_C_LIBRARIES})
target_include_directories(voxwarp_data_tests SYSTEM PRIVATE
  ${HDF5_C_INCLUDE_DIRS} ${ITK_INCLUDE_DIRS})
# No test of threads asks it anything.
if(NOT VOXWARP_SANITIZERS STREQUAL "thread")
  add_dependencies(test-data itk-oracle)
endif()
voxwarp_register_tests(test-data data.)
