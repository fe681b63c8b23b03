// Weighted votes for class indices at each voxel, in a memory that grows with neither the voters
// nor the classes. These ops take one float32 sample, and have no gradient.
#pragma once

#include <array>

#include "core/tensor.h"

namespace voxwarp {

/// The mean over the channels of (fixed(x) - moving(x + shift))^2.
Tensor shifted_squares(const Tensor& fixed, const Tensor& moving, Extent shift);

class Votes {
 public:
  static constexpr int kMostClasses = 1 << 16;

  Votes(Device& device, Extent extent);

  /// Each voxel x votes for classes(x + shift), unless that is negative, with a weight that falls
  /// with the cube of distances(x).
  void cast(const Tensor& classes, Extent shift, const Tensor& distances);
  /// The same for classes(x), with this share of the weight that has been cast there so far.
  void cast_share(const Tensor& classes, float share);

  /// Two channels: the class that wins, and its share of the votes. Those of the next voxel along
  /// each axis count too, by `beside`. Where nobody voted, the class is 0.
  Tensor count(const std::array<float, 3>& beside) const;

 private:
  Tensor ballots_;
};

}  // namespace voxwarp
