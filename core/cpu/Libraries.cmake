# The libraries behind the CPU back end.

# Not find_package(dnnl): Debian's package file demands OpenCL's headers, which we do not use.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
target_include_directories(voxwarp_core SYSTEM PRIVATE "${DNNL_INCLUDE_DIR}")
target_link_libraries(voxwarp_core PRIVATE "${DNNL_LIBRARY}")

find_package(hwy 1.0.3 REQUIRED)
target_link_libraries(voxwarp_core PRIVATE hwy::hwy)
