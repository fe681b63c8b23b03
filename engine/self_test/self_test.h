#pragma once

#include <cstdio>
#include <vector>

#include "core/cuda/gpu.h"
#include "core/parallel/job.h"

namespace voxwarp {

/// Compares ops and their gradients on each card, in each precision that it has, with the CPU's.
/// Then the cards sum known numbers together. Writes a table to `out`, and returns whether all
/// passed.
bool self_test(const std::vector<gpu::Card>& cards, const JobRequest& request, std::FILE* out);

}  // namespace voxwarp
