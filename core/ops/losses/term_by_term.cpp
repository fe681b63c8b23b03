#include "core/ops/losses/term_by_term.h"

#include "core/ops/arithmetic.h"
#include "core/ops/rearrange.h"
#include "core/tape.h"

namespace voxwarp {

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

}  // namespace voxwarp
