#pragma once

#include "core/tensor.h"

namespace voxwarp {

/// Adds the per-sample `values`, each times its weight (1 without `weights`), to totals[0] and the
/// weights to totals[1]. `totals` is float64. Values that are not finite are left out.
void add_to_totals(const Tensor& totals, const Tensor& values, const Tensor& weights);

}  // namespace voxwarp
