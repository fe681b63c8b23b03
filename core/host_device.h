#pragma once

/// Marks a function that kernels call, on either back end.
#ifdef __CUDACC__
#define VOXWARP_HD __host__ __device__
#else
#define VOXWARP_HD
#endif
