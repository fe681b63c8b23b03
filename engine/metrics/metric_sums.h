// Losses and metrics, averaged over pairs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace voxwarp {

class ReplicaGroup;
struct Figure;

struct FigureSum {
  double total = 0;
  /// Of the samples that the figure applied to.
  double count = 0;
};
using FigureSums = std::map<std::string, FigureSum>;
using FigureMeans = std::map<std::string, double>;

/// The means of what `sums` gained since `before`. A figure that applied to no sample is left out.
FigureMeans means_of(const FigureSums& sums, const FigureSums& before = {});

/// Adds up figures on the device, so that a step need not wait for it.
class FigureTotals {
 public:
  FigureTotals(Device& device, std::vector<std::string> names);

  void add(const std::vector<Figure>& figures);
  /// Moves what all the replicas have added into `sums`. Every replica must call it, and it waits
  /// for the device.
  void drain_into(FigureSums& sums, ReplicaGroup& group);

 private:
  std::vector<std::string> names_;
  /// A total and a count for each name.
  Tensor totals_;
};

}  // namespace voxwarp
