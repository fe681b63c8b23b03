if(NOT VOXWARP_HAS_CUDA)
  return()
endif()

# The real host code on simulated GPUs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(test-cuda ${sources})
target_link_libraries(test-cuda PRIVATE voxwarp_test_support voxwarp_app voxwarp_simulated_gpu)
voxwarp_optimise_lightly(test-cuda)
voxwarp_compile_by_folder(test-cuda)
target_compile_definitions(test-cuda PRIVATE "VOXWARP_CUDNN=\"${CUDNN_LIBRARY}\"")
add_dependencies(test-cuda voxwarp voxwarp-simulated)
voxwarp_register_tests(test-cuda cuda.)

# The program as a build without CUDA has it.
voxwarp_add_absent_gpu(voxwarp_absent_gpu)
add_executable(voxwarp-without-cuda)
target_link_libraries(voxwarp-without-cuda PRIVATE voxwarp_main voxwarp_absent_gpu)
add_dependencies(test-cuda voxwarp-without-cuda)

# The suites of the ops and the models once more, on a simulated GPU. The ops run without the pool,
# so that a kernel which overruns a tensor is caught.
set(core_environment VOXWARP_UNPOOLED_MEMORY=1)
foreach(suite core models)
  add_executable(test-${suite}-simulated)
  target_link_libraries(test-${suite}-simulated PRIVATE voxwarp_${suite}_tests voxwarp_simulated_gpu)
  voxwarp_register_tests(test-${suite}-simulated ${suite}.simulated. VOXWARP_TEST_DEVICE=gpu
                         VOXWARP_SIMULATED_MEMORY_MB=512 ${${suite}_environment})
endforeach()
