# A program picks its GPU back end when it links: voxwarp_gpu is the one that this build ships.
function(voxwarp_add_absent_gpu target)
  voxwarp_generate_kernel_sources(kernels absent_kernels.cpp core/cuda/absent_launcher.h .)
  add_library(${target} OBJECT "${PROJECT_SOURCE_DIR}/core/cuda/absent_gpu.cpp" ${kernels})
  target_link_libraries(${target} PUBLIC voxwarp_core)
endfunction()

if(NOT VOXWARP_HAS_CUDA)
  voxwarp_add_absent_gpu(voxwarp_gpu)
  return()
endif()

# The host code, which the tests also link against a simulation of the driver and the libraries.
file(GLOB host_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER host_sources EXCLUDE REGEX "/(absent_gpu|installed_libraries)\\.cpp$")
add_library(voxwarp_cuda_host OBJECT ${host_sources})
target_link_libraries(voxwarp_cuda_host PUBLIC voxwarp_core)
target_include_directories(voxwarp_cuda_host SYSTEM PUBLIC
  ${CUDAToolkit_INCLUDE_DIRS} "${CUDNN_INCLUDE_DIR}" "${NCCL_INCLUDE_DIR}")
voxwarp_optimise_lightly(voxwarp_cuda_host)
voxwarp_compile_by_folder(voxwarp_cuda_host)
list(GET cuda_architectures 0 oldest)
target_compile_definitions(voxwarp_cuda_host PRIVATE VOXWARP_OLDEST_CAPABILITY=${oldest}
                           "VOXWARP_TOOLKIT=\"${CUDAToolkit_LIBRARY_DIR}\"")

voxwarp_generate_kernel_sources(kernels cuda_kernels.cu core/cuda/run_threads.cuh
                                /losses/ core/op "/tile_" .)
add_library(voxwarp_gpu OBJECT installed_libraries.cpp ${kernels})
target_link_libraries(voxwarp_gpu PUBLIC voxwarp_core CUDA::cudart_static PRIVATE voxwarp_cuda_host
                      INTERFACE $<TARGET_OBJECTS:voxwarp_cuda_host>)
set_source_files_properties(installed_libraries.cpp PROPERTIES COMPILE_DEFINITIONS
  "VOXWARP_CUDNN=\"${CUDNN_LIBRARY}\";VOXWARP_NCCL=\"${NCCL_LIBRARY}\"")

# The kernels are translated to PTX twice: for the oldest generation, and for the first that rounds
# to bfloat16 in hardware. That is assembled for each generation, and kept for later ones.
set(cuda_flags "")
set(virtual ${oldest})
foreach(architecture IN LISTS cuda_architectures)
  if(virtual LESS 80 AND architecture GREATER_EQUAL 80)
    set(virtual ${architecture})
  endif()
  list(APPEND cuda_flags "--generate-code=arch=compute_${virtual},code=sm_${architecture}")
endforeach()
if(virtual LESS 80)
  # A later card is given the kernels for tensor cores, which are traps in the older PTX.
  list(APPEND cuda_flags "--generate-code=arch=compute_80,code=compute_80")
endif()
list(APPEND cuda_flags "--generate-code=arch=compute_${virtual},code=compute_${virtual}"
     --expt-relaxed-constexpr -Wno-deprecated-gpu-targets -Xfatbin=-compress-all
     -Xptxas=--warn-on-spills -Xcompiler=-Wall,-Wextra)
if(VOXWARP_WARNINGS_AS_ERRORS)
  list(APPEND cuda_flags --Werror=all-warnings -Xptxas=--warning-as-error -Xcompiler=-Werror)
endif()
target_compile_options(voxwarp_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
