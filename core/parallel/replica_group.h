#pragma once

#include <span>

#include "core/tensor.h"

namespace voxwarp {

/// One replica's link to all the replicas of a job, on every machine. They all make the same
/// calls in the same order, and each gets the same bits back.
class ReplicaGroup {
 public:
  virtual ~ReplicaGroup() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Replaces a float32 or float64 tensor by its sum over the replicas, in order with the rest of
  /// its device's work.
  virtual void all_reduce(const Tensor& tensor) = 0;
  /// The same for numbers on the host, without waiting for any device.
  virtual void all_reduce_on_host(std::span<double> values) = 0;
};

}  // namespace voxwarp
