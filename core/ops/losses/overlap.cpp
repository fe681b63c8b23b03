// With G the blur, sum(Gt Gp) = sum((G'G t) p) and sum(Gp) = sum((G'1) p). So the prediction is
// never blurred and the gradient needs no blur either: one filter does the work of three.
#include "core/ops/losses/overlap.h"

#include "core/ops/axis_map.h"
#include "core/ops/losses/mean.h"
#include "core/ops/losses/overlap_kernel.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

Tensor blur_twice(const Tensor& x, const std::vector<double>& taps) {
  return map_axes(x.detached(), "twice " + name_of_taps(taps), [&](int axis) {
    const AxisMatrix blur = AxisMatrix::filter(x.extent()[axis], taps);
    return blur.transposed() * blur;
  });
}

kernels::Coverage coverage_of(Device& device, Extent extent, const std::vector<double>& taps) {
  const auto make = [&] {
    std::vector<float> factors;
    for (int axis = 0; axis < 3; ++axis) {
      const AxisMatrix blur = AxisMatrix::filter(extent[axis], taps);
      for (int column = 0; column < blur.columns(); ++column) {
        double kept = 0;
        for (int row = 0; row < blur.rows(); ++row) kept += blur(row, column);
        factors.push_back(static_cast<float>(kept));
      }
    }
    return Tensor::from_host(device, Shape::vector(extent.i + extent.j + extent.k), factors);
  };
  const std::string name = "coverage " + to_string(extent) + " " + name_of_taps(taps);
  return {device.cached<Tensor>(name, make).data(), extent};
}

}  // namespace

ScoredOverlap::ScoredOverlap(const Tensor& sums, const OverlapScore& score, Extent extent)
    : loss(Tensor::uninitialised(sums.device(), Shape::per_sample(sums.batch()))),
      derivatives(loss.like(sums.shape())) {
  launch(sums.device(), loss.shape(),
         kernels::ScoreOverlap{sums.data<double>(), sums.channels() / 2,
                               static_cast<double>(extent.voxels()), score, loss.data(),
                               derivatives.data()});
}

Tensor overlap_loss(const Tensor& truth, const Tensor& prediction, const OverlapScore& score,
                    const std::vector<double>& taps) {
  const OpScope op("overlap");
  expect_comparable("overlap: prediction", truth, prediction, {});
  const Tensor blurred = blur_twice(truth, taps);
  const kernels::Coverage coverage = coverage_of(truth.device(), truth.extent(), taps);
  const kernels::SumOverlap terms{truth.data(), blurred.data(), prediction.data(), coverage};
  const ScoredOverlap scored(reduce(truth.device(), truth.shape(), terms), score, truth.extent());
  Tensor loss = scored.loss;
  record(loss, prediction, [=](const Tensor& upstream) {
    Tensor gradient = blurred.like();
    launch(gradient.device(), gradient.shape(),
           kernels::OverlapGradient{blurred.data(), coverage, scored.derivatives.data(),
                                    gradient.channels(), upstream.data(), gradient.data()});
    return gradient;
  });
  return loss;
}

}  // namespace voxwarp
