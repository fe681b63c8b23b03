#pragma once

#include <algorithm>
#include <vector>

#include "core/shape.h"

namespace voxwarp::cpu {

/// The sums of a reduction for each of the parts that its samples are cut into. One thread
/// sums a part, so the total does not depend on the number of threads.
class PartialSums {
 public:
  /// `width` is the channels times the terms.
  PartialSums(Index samples, Index parts_each, Index width)
      : parts_each_(parts_each), width_(width), sums_(samples * parts_each * width) {}

  /// [part][channel][term], with the parts counted across the samples. They start at zero.
  double* data() { return sums_.data(); }

  /// Adds up each sample's parts in order.
  void finish(double* sums) const {
    const Index parts = std::ssize(sums_) / width_;
    std::fill_n(sums, parts / parts_each_ * width_, 0.0);
    for (Index part = 0; part < parts; ++part) {
      double* sample = sums + part / parts_each_ * width_;
      for (Index s = 0; s < width_; ++s) sample[s] += sums_[part * width_ + s];
    }
  }

 private:
  Index parts_each_;
  Index width_;
  std::vector<double> sums_;
};

}  // namespace voxwarp::cpu
