#pragma once

#include <cstdint>

#include "core/kernel.h"

namespace voxwarp::gpu {

/// Divides by multiplying, as a GPU has no integer division (Granlund and Montgomery 1994, theorem
/// 4.2). Exact for every dividend from 0 to 2^63 - 1.
class Divisor {
 public:
  explicit Divisor(Index divisor) : divisor_(divisor) {
    while ((Index{1} << shift_) < divisor) ++shift_;
    multiplier_ = static_cast<std::uint64_t>((Wide{1} << (63 + shift_)) / divisor + 1);
  }

  VOXWARP_HD Index value() const { return divisor_; }

  VOXWARP_HD Index divide(Index dividend) const {
    const std::uint64_t doubled = static_cast<std::uint64_t>(dividend) << 1;
    const auto upper_half = static_cast<std::uint64_t>(Wide{doubled} * multiplier_ >> 64);
    return static_cast<Index>(upper_half >> shift_);
  }

 private:
  using Wide = __uint128_t;

  Index divisor_;
  std::uint64_t multiplier_ = 0;
  int shift_ = 0;
};

/// Site::of without its divisions. The compiler drops the coordinates that a kernel does not read.
class SiteFinder {
 public:
  explicit SiteFinder(const Shape& domain)
      : channels_(domain.channels),
        i_(domain.extent.i),
        j_(domain.extent.j),
        voxels_(domain.extent.voxels()) {}

  VOXWARP_HD Site operator()(Index element) const {
    const Index voxel = channels_.divide(element);
    const Index sample = voxels_.divide(voxel);
    return at(static_cast<int>(sample), voxel - sample * voxels_.value(),
              static_cast<int>(element - voxel * channels_.value()));
  }

  /// `place` counts the voxels of one sample.
  VOXWARP_HD Site at(int sample, Index place, int channel) const {
    const Index voxel = sample * voxels_.value() + place;
    const Index row = i_.divide(place);
    const Index plane = j_.divide(row);
    return {voxel * channels_.value() + channel,
            voxel,
            sample,
            static_cast<int>(place - row * i_.value()),
            static_cast<int>(row - plane * j_.value()),
            static_cast<int>(plane),
            channel};
  }

 private:
  Divisor channels_;
  Divisor i_;
  Divisor j_;
  Divisor voxels_;
};

}  // namespace voxwarp::gpu
