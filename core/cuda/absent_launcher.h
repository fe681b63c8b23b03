// The GPU launcher of a build without CUDA. No GPU can be opened there, so nothing reaches it.
#pragma once

#include <stdexcept>

#define VOXWARP_INSTANTIATE_KERNELS
#include "core/kernel.h"

namespace voxwarp::gpu {

template <class Kernel>
void launch(Device&, const Shape&, const Kernel&) {
  throw std::logic_error("GPU kernel launched in a build without CUDA");
}

template <class Kernel>
void reduce(Device&, const Shape&, const Kernel&, double*) {
  throw std::logic_error("GPU reduction launched in a build without CUDA");
}

}  // namespace voxwarp::gpu
