// The transform that turns the correlation of a small cube into products of single points:
//
//   tile   = contract(expand(patch) * conjugate(expand(filter)))
//   filter = contract(expand(patch) * conjugate(expand(tile)))      for the gradients
//
// where a patch is the input that one tile of the output depends on. It is separable, and works
// on many channels at once, a channel to a vector lane.
#pragma once

#include <array>

#include "core/shape.h"

namespace voxwarp::cpu {

/// Of a patch, and of every spectrum. Each row of a spectrum holds 8 real parts and then 8
/// imaginary parts.
constexpr int kFourierSide = 16;

/// The part [begin, end) of a cube of voxels. The rest reads as zero and is not written.
struct Cube {
  /// Channel 0 of the voxel `begin`.
  float* data;
  /// Floats between neighbours along each axis.
  std::array<Index, 3> stride;
  Extent begin;
  Extent end;
  /// Floats from a row of this cube to memory that will be needed soon.
  Index ahead = 0;
};

/// A whole transformed cube.
struct Spectrum {
  float* data;
  std::array<Index, 3> stride;
};

/// Transforms `width` channels, a multiple of 4, which may reach past those of a voxel.
void expand(const Cube& from, const Spectrum& to, int width);

/// Destroys `from`. If `width` reaches past the channels of a voxel, rows must be adjacent, and
/// that many floats behind the cube are overwritten.
void contract(const Spectrum& from, const Cube& to, int width);

}  // namespace voxwarp::cpu
