# These tests are a host program: they see the public headers and the shared library, and no more.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test-engine ${sources})
target_link_libraries(test-engine PRIVATE voxwarp::voxwarp voxwarp_test_support)
voxwarp_optimise_lightly(test-engine)
voxwarp_compile_by_folder(test-engine)
target_compile_definitions(test-engine PRIVATE
  "VOXWARP_CMAKE=\"${CMAKE_COMMAND}\"" "VOXWARP_CXX=\"${CMAKE_CXX_COMPILER}\"")
voxwarp_register_tests(test-engine engine.)
if(NOT VOXWARP_SANITIZERS STREQUAL "thread")
  add_dependencies(test-engine voxwarp)
endif()

# Only compiled here, for the warnings and the linter. A test builds it against an installed prefix.
add_library(voxwarp_example OBJECT "${PROJECT_SOURCE_DIR}/examples/cpp/register_pair.cpp"
                                   "${PROJECT_SOURCE_DIR}/examples/cpp/train_in_memory.cpp")
target_link_libraries(voxwarp_example PRIVATE voxwarp::voxwarp voxwarp_settings)
