# A program picks its GPU back end when it links: voxwarp_gpu is the one that this build ships.
voxwarp_generate_kernel_source(kernels absent_kernels.cpp core/cuda/absent_launcher.h)
add_library(voxwarp_gpu OBJECT absent_gpu.cpp "${kernels}")
target_link_libraries(voxwarp_gpu PUBLIC voxwarp_core)
