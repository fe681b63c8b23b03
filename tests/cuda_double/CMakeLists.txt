# voxwarp_simulated_gpu takes the place of voxwarp_gpu. Nothing here is installed.
if(NOT VOXWARP_HAS_CUDA)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/banner\\.cpp$")
voxwarp_generate_kernel_sources(kernels simulated_kernels.cpp tests/cuda_double/run_threads.h .)
add_library(voxwarp_simulated_gpu OBJECT ${sources} ${kernels} ../support/host_warp.cpp)
target_link_libraries(voxwarp_simulated_gpu PUBLIC voxwarp_cuda_host
                      INTERFACE $<TARGET_OBJECTS:voxwarp_cuda_host>)
voxwarp_expose_folder(voxwarp_simulated_gpu tests)
voxwarp_optimise_lightly(voxwarp_simulated_gpu)

add_executable(voxwarp-simulated banner.cpp)
target_link_libraries(voxwarp-simulated PRIVATE voxwarp_main voxwarp_simulated_gpu)
