#pragma once

#include <vector>

#include "core/cuda/gpu.h"

namespace voxwarp {

/// Compares ops and their gradients on each card, in each precision that it has, with the CPU's.
/// Then the cards sum known numbers together. Prints the results, and returns whether all passed.
bool self_test(const std::vector<gpu::Card>& cards);

}  // namespace voxwarp
