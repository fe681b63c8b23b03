# The GPU's kernels with a CPU thread for each of a block's threads. It needs no CUDA, so the
# sanitizers' builds have it.
voxwarp_generate_kernel_sources(kernels threaded_kernels.cpp tests/blocks/run_threads.h .)
add_executable(test-blocks blocks_test.cpp block_team.cpp ${kernels}
               "${PROJECT_SOURCE_DIR}/core/cuda/absent_gpu.cpp")
target_link_libraries(test-blocks PRIVATE voxwarp_test_support)
voxwarp_optimise_lightly(test-blocks)
voxwarp_register_tests(test-blocks blocks.)
