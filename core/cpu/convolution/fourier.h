#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// Convolution with stride 1 and a cubic window below 16, a tile at a time in Fourier's domain,
/// where it becomes one small matrix product over the channels for each frequency. With a window of
/// 7 a voxel takes 8.2 products in place of 343.
std::unique_ptr<Convolver> make_fourier_convolver();

}  // namespace voxwarp::cpu
