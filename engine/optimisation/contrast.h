#pragma once

#include <functional>

#include "models/pair_batch.h"

namespace voxwarp {

/// The pair as it is, or with one scan's intensities replaced by the mean of the other's where
/// `field` lays them on each other, whichever has the lowest `loss`. Only one way round may be a
/// function: two tissues can look alike in one scan and not in the other.
PairBatch with_matched_contrast(const PairBatch& pair, const Tensor& field, const DataSetup& data,
                                const std::function<Tensor(const PairBatch&)>& loss);

}  // namespace voxwarp
