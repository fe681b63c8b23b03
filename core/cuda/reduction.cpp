#include "core/cuda/reduction.h"

#include <algorithm>

#include "core/cuda/fold_kernel.h"

namespace voxwarp::gpu {
namespace {

/// About as many as the largest cards run at once.
constexpr Index kThreadsPerSample = Index{1} << 18;
constexpr Index kFewestVoxelsPerLane = 16;
constexpr int kLanesPerFold = 64;

}  // namespace

Shape lanes_for(const Shape& domain) {
  const Index lanes =
      std::min(domain.extent.voxels() / kFewestVoxelsPerLane, kThreadsPerSample / domain.channels);
  return domain.with_extent({std::max(1, static_cast<int>(lanes)), 1, 1});
}

void fold_lanes(Tensor partial, double* sums) {
  while (partial.extent().i > 1) {
    const int lanes = (partial.extent().i + kLanesPerFold - 1) / kLanesPerFold;
    const Shape domain = partial.shape().with_extent({lanes, 1, 1});
    const auto fold_into = [&](double* target) {
      launch(partial.device(), domain,
             FoldLanes{partial.data<double>(), partial.shape(), lanes, target});
    };
    if (lanes == 1) return fold_into(sums);
    const Tensor folded = partial.like(domain);
    fold_into(folded.data<double>());
    partial = folded;
  }
}

}  // namespace voxwarp::gpu
