#pragma once

#include <cstdint>

#include "core/shape.h"

namespace voxwarp::kernels {

/// Uniform in [-1, 1), from nothing but its arguments, so elements may come in any order. The
/// multipliers are those of MurmurHash3's finaliser.
VOXWARP_HD inline float noise_at(std::uint32_t seed, Index element) {
  std::uint32_t bits = static_cast<std::uint32_t>(element) * 0x9e3779b9U ^ seed;
  bits = (bits ^ bits >> 16) * 0x85ebca6bU;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
  return static_cast<float>(static_cast<std::int32_t>(bits ^ bits >> 16) >> 8) * 0x1p-23F;
}

}  // namespace voxwarp::kernels
