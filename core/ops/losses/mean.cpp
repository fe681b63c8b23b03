#include "core/ops/losses/mean.h"

#include "core/ops/rearrange.h"

namespace voxwarp {

void expect_comparable(const char* loss, const Tensor& truth, const Tensor& prediction,
                       const Tensor& mask) {
  expect_shape(loss, prediction, truth.shape(), truth);
  if (mask) expect_shape(loss, mask, truth.shape().with_channels(1), truth);
}

WeightedMean::WeightedMean(const Tensor& sums)
    : value(Tensor::uninitialised(sums.device(), Shape::per_sample(sums.batch()))),
      inverse_weight(value.like()) {
  launch(sums.device(), value.shape(),
         kernels::FinishMean{sums.data<double>(), sums.channels() / 2, value.data(),
                             inverse_weight.data()});
}

Tensor mean_term_by_term(const Tensor& x, int count,
                         const std::function<Tensor(const Tensor&, int)>& term) {
  if (count == 1) return term(x, 0);
  const GradientSink to_x = sink_of(x);
  const Tensor leaf = to_x ? with_gradient(x) : x.detached();
  const float share = 1.0F / static_cast<float>(count);
  Tensor mean;
  for (int index = 0; index < count; ++index) {
    Tape tape;
    const Tensor value = term(leaf, index);
    mean = add_weighted(mean, value.detached(), share);
    tape.backward(value, filled(x.device(), value.shape(), share));
  }
  const Tensor unit_gradient = to_x ? leaf.gradient_slot()->take() : Tensor();
  record(mean, !!unit_gradient,
         [=](const Tensor& gradient) { to_x->add(scale_samples(unit_gradient, gradient)); });
  return mean;
}

Tensor mean_over_channels(const Tensor& truth, const Tensor& prediction,
                          const std::function<Tensor(const Tensor&, const Tensor&)>& loss) {
  return mean_term_by_term(prediction, truth.channels(), [&](const Tensor& x, int c) {
    return loss(slice_channels(truth.detached(), c, 1), slice_channels(x, c, 1));
  });
}

void add_to_totals(const Tensor& totals, const Tensor& values, const Tensor& weights) {
  expect_shape("add_to_totals: totals", totals, Shape::vector(2), values);
  if (weights) expect_shape("add_to_totals: weights", weights, values.shape(), values);
  launch(
      values.device(), Shape::vector(1),
      kernels::AddToTotals{values.data(), weights.data(), values.batch(), totals.data<double>()});
}

}  // namespace voxwarp
