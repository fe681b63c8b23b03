#include "core/gpu/reduction.h"

#include <algorithm>

#include "core/gpu/block.h"
#include "core/gpu/fold_kernel.h"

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

BlockLayout::BlockLayout(const Shape& domain, int width, int terms)
    : columns(std::min(domain.channels / width, kBlockThreads)),
      rows(kBlockThreads / columns),
      groups(divided_up(domain.channels / width, columns)) {
  // Two for each multiprocessor of the largest cards, and more while one block can fold their sums.
  const Index most = std::clamp(16384 / (domain.channels * terms), 264, 1024);
  blocks = static_cast<int>(std::min(most, divided_up(domain.extent.voxels(), Index{8} * rows)));
}

void fold_lanes(Tensor partial, double* sums) {
  for (;;) {
    const int lanes = (partial.extent().i + kLanesPerFold - 1) / kLanesPerFold;
    const Shape domain = partial.shape().with_extent({lanes, 1, 1});
    const auto fold_into = [&](double* target) {
      const auto from = [&]<class Real>(const Real* terms) {
        launch(partial.device(), domain, FoldLanes<Real>{terms, partial.shape(), lanes, target});
      };
      partial.dtype() == DType::float32 ? from(partial.data()) : from(partial.data<double>());
    };
    if (lanes == 1) return fold_into(sums);
    const Tensor folded = Tensor::uninitialised(partial.device(), domain, DType::float64);
    fold_into(folded.data<double>());
    partial = folded;
  }
}

}  // namespace voxwarp::gpu
