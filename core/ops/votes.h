// Weighted votes for class indices at each voxel, in a memory that grows with neither the voters
// nor the classes. These ops take one float32 sample, and have no gradient.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace voxwarp {

/// The mean over the channels of (fixed(x) - moving(x + shift))^2.
Tensor shifted_squares(const Tensor& fixed, const Tensor& moving, Extent shift);

class Votes {
 public:
  static constexpr int kMostClasses = 1 << 16;

  Votes(Device& device, Extent extent);

  /// The voxel at `shift` from each, and how unlike that one it is.
  struct Candidate {
    Extent shift;
    Tensor distances;
  };

  /// One voter. Its weight falls with the square of `unlikeness`, and the classes of up to seven
  /// candidates share it by how alike they are. A negative class gets nothing.
  void cast(const Tensor& classes, const Tensor& unlikeness,
            const std::vector<Candidate>& candidates);

  /// Two channels: the class that wins, and its share of the votes. Where nobody voted, both are 0.
  Tensor count() const;

 private:
  Tensor ballots_;
};

}  // namespace voxwarp
