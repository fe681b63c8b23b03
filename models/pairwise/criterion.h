// What the affine and the deformable search for one pair's transform minimise.
#pragma once

#include "models/objective.h"

namespace voxwarp {

/// The image losses and regularisers of a section like train.loss.
class Criterion {
 public:
  Criterion(const Losses& losses, const DataSetup& data) : objective_(losses, data) {}

  Tensor dissimilarity(const PairBatch& pair, const Tensor& field) const;
  /// No tensor if there is no regulariser.
  Tensor roughness(const Tensor& field) const;

 private:
  Tensor sum_of(std::string_view kind, const PairBatch& pair, const Tensor& field) const;

  Objective objective_;
};

}  // namespace voxwarp
