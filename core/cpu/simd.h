// What code outside the vector kernels has to know about them.
#pragma once

#include <cstddef>

#include "core/shape.h"

namespace voxwarp::cpu {

/// A kernel may load this far past the end of a tensor, and then ignores those lanes. A CPU
/// device keeps that memory readable.
constexpr std::size_t kReadableBytesPastEnd = 256;

/// The floats in a cache line.
constexpr int kLineFloats = 16;

constexpr Index round_up(Index value, Index unit) { return (value + unit - 1) / unit * unit; }

/// How many pieces of `size` it takes to cover `length`.
constexpr int pieces(Index length, Index size) {
  return static_cast<int>((length + size - 1) / size);
}

/// Rounds up to an odd number of cache lines, so that multiples fall into different cache sets.
constexpr Index staggered(Index floats) { return round_up(floats, kLineFloats) | kLineFloats; }

/// The width to which a run of floats is padded so that whole vectors cover it. It is the same on
/// every processor, and so are the layouts built on it.
constexpr int padded_width(int floats) {
  return floats <= 4 ? 4 : static_cast<int>(round_up(floats, 8));
}

/// Makes our vector kernels keep to AVX2 when oneDNN does, so that ONEDNN_MAX_CPU_ISA=AVX2 limits
/// the whole program.
void follow_onednn_instruction_set();

/// Whether our vector kernels do, after that limit.
bool uses_avx512();

}  // namespace voxwarp::cpu
