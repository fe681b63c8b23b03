find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(voxwarp_test_support STATIC ${support_sources})
target_link_libraries(voxwarp_test_support PUBLIC voxwarp_core GTest::gtest rapidcheck)
voxwarp_expose_folder(voxwarp_test_support tests)
voxwarp_optimise_lightly(voxwarp_test_support)

# Compiles every .cpp file under tests/<folder> into the object library voxwarp_<folder>_tests,
# and links that with the build's GPU back end into the program test-<folder>. The remaining
# arguments are the libraries under test.
function(voxwarp_add_test_program folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp")
  add_library(voxwarp_${folder}_tests OBJECT ${sources})
  target_link_libraries(voxwarp_${folder}_tests PUBLIC voxwarp_test_support ${ARGN})
  voxwarp_optimise_lightly(voxwarp_${folder}_tests)
  voxwarp_compile_by_folder(voxwarp_${folder}_tests)
  add_executable(test-${folder})
  target_link_libraries(test-${folder} PRIVATE voxwarp_${folder}_tests voxwarp_gpu)
endfunction()

# Tests share the cores, where OpenMP's spinning threads would starve each other.
set(test_environment OMP_WAIT_POLICY=passive RC_PARAMS=seed=1
                     "VOXWARP_SOURCE_DIR=${PROJECT_SOURCE_DIR}")

# Registers each test of `program` with CTest as <prefix><suite>.<test>. The remaining arguments
# are more NAME=VALUE pairs for its environment.
include(GoogleTest)
function(voxwarp_register_tests program prefix)
  set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/environment_${prefix}cmake")
  string(MAKE_C_IDENTIFIER "${prefix}tests" list_name)
  gtest_discover_tests(${program} TEST_PREFIX "${prefix}" TEST_LIST ${list_name} NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
  # gtest_discover_tests cannot pass a list as the value of a property.
  set(environment ${test_environment} ${ARGN})
  file(WRITE "${wrapper}" "if(${list_name})
  set_tests_properties(\${${list_name}} PROPERTIES ENVIRONMENT \"${environment}\")
endif()\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${wrapper}")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory(${folder})
endforeach()
