// The GPU launcher of a build without CUDA. The only GPU there just counts, so nothing reaches it.
#pragma once

#include <stdexcept>

#include "core/gpu/launcher.h"

namespace voxwarp::gpu {

template <class Body>
void run_threads(Device&, Index, const Body&) {
  throw std::logic_error("GPU kernel launched in a build without CUDA");
}

template <class Body>
void run_blocks(Device& device, Index blocks, const Body& body) {
  run_threads(device, blocks, body);
}

}  // namespace voxwarp::gpu
