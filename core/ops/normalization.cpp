#include "core/ops/normalization.h"

#include "core/gpu/kernels/moments_kernel.h"
#include "core/launch.h"
#include "core/ops/activation_kernel.h"
#include "core/ops/normalization_kernel.h"
#include "core/parallel/replica_group.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

/// What the statistics are taken over.
struct Scope {
  bool whole_batch = false;
  ReplicaGroup* group = nullptr;
};

/// Two float32 values for each sample and channel.
struct ChannelPairs {
  explicit ChannelPairs(const Tensor& x)
      : first(Tensor::uninitialised(x.device(), Shape::per_sample(x.batch(), x.channels()))),
        second(first.like()) {}

  Tensor first;
  Tensor second;
};

/// A two-term reduction over a volume of `shape`, widened to the scope.
class ScopedSums {
 public:
  ScopedSums(const Tensor& sums, const Shape& shape, Scope scope)
      : sums_(sums),
        channels_(shape.channels),
        pooled_(scope.whole_batch),
        voxels_(static_cast<double>(shape.extent.voxels())) {
    if (!pooled_) return;
    sums_ = sums.like(Shape::vector(2 * channels_ + 1));
    launch(sums.device(), sums_.shape(),
           kernels::PoolSamples{sums.data<double>(), shape.batch, 2 * channels_, voxels_,
                                sums_.data<double>()});
    if (scope.group != nullptr) scope.group->all_reduce(sums_);
  }

  kernels::TermMeans means() const { return {sums_.data<double>(), channels_, pooled_, voxels_}; }

 private:
  Tensor sums_;
  int channels_;
  bool pooled_;
  double voxels_;
};

template <class T>
kernels::Rescaled<T> rescaled(const Tensor& x, const ChannelPairs& moments,
                              const Normalization& norm) {
  return {x.data<T>(),  moments.first.data(), moments.second.data(),
          x.channels(), norm.weight.data(),   norm.bias.data()};
}

/// `out` may be `x`.
Tensor apply(const Tensor& x, const ChannelPairs& moments, const Normalization& norm, Tensor out) {
  expect_shape("norm: weight", norm.weight, Shape::vector(x.channels()), x);
  expect_shape("norm: bias", norm.bias, Shape::vector(x.channels()), x);
  if (norm.residual) expect_shape("norm: residual", norm.residual, x.shape(), x);
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), x.shape(),
           kernels::Normalize<T>{rescaled<T>(x, moments, norm), norm.residual.data<T>(),
                                 norm.rectifier.slope, out.data<T>()});
  });
  return out;
}

/// Over this replica's samples only: parameter gradients are summed across replicas later.
Tensor own_total(const Tensor& sums, int term) {
  Tensor total = Tensor::uninitialised(sums.device(), Shape::vector(sums.channels() / 2));
  launch(sums.device(), total.shape(),
         kernels::SumOverSamples{sums.data<double>(), sums.batch(), total.channels(), 2, term,
                                 total.data()});
  return total;
}

ScopedSums sum_statistics(const Tensor& x, Scope scope) {
  Tensor sums;
  with_activation_type(x.dtype(), [&]<class T>() {
    Device& device = x.device();
    if (!device.runs(Tuned::sums)) {
      sums = reduce(device, x.shape(), kernels::SumValuesAndSquares<T>{x.data<T>()});
      return;
    }
    const auto pivots = kernels::Pivots<T>::in(x.data<T>(), x.shape());
    sums = reduce(device, x.shape(), kernels::SumAboutPivots<T>{x.data<T>(), pivots});
    gpu::launch(device, Shape::per_sample(x.batch(), x.channels()),
                kernels::SumsAboutZero<T>{pivots, static_cast<double>(x.extent().voxels()),
                                          sums.data<double>()});
  });
  return {sums, x.shape(), scope};
}

Tensor normalize(const Tensor& x, const Normalization& norm, const ScopedSums& sums, Scope scope) {
  const ChannelPairs moments(x);
  launch(x.device(), moments.first.shape(),
         kernels::MomentsFromSums{sums.means(), norm.epsilon, moments.first.data(),
                                  moments.second.data()});
  const GradientSink to_x = sink_of(x);
  const GradientSink to_weight = sink_of(norm.weight);
  const GradientSink to_bias = sink_of(norm.bias);
  const GradientSink to_residual = sink_of(norm.residual);
  if (!(to_x || to_weight || to_bias || to_residual)) return apply(x, moments, norm, reuse(x));

  Tensor out = apply(x, moments, norm, x.like());
  const Tensor rectified = norm.residual ? out : Tensor();
  // Without the residual, whose memory can then go.
  const Normalization kept{.weight = norm.weight, .bias = norm.bias, .rectifier = norm.rectifier};
  Tape::current()->append(out, [=](const Tensor& out_gradient) {
    Tensor x_gradient = reuse(out_gradient);
    Tensor residual_gradient = to_residual ? x.like() : Tensor();
    with_activation_type(x.dtype(), [&]<class T>() {
      const kernels::SumNormGradients<T> terms{rescaled<T>(x, moments, kept), rectified.data<T>(),
                                               out_gradient.data<T>(), kept.rectifier.slope};
      const Tensor totals = reduce(x.device(), x.shape(), terms);
      if (to_bias) to_bias->add(own_total(totals, 0));
      if (to_weight) to_weight->add(own_total(totals, 1));
      const ScopedSums scoped(totals, x.shape(), scope);
      const ChannelPairs means(x);
      launch(x.device(), means.first.shape(),
             kernels::StoreTermMeans{scoped.means(), means.first.data(), means.second.data()});
      launch(x.device(), x.shape(),
             kernels::NormInputGradient<T>{terms, means.first.data(), means.second.data(),
                                           x_gradient.data<T>(), residual_gradient.data<T>()});
    });
    if (to_x) to_x->add(std::move(x_gradient));
    if (to_residual) to_residual->add(std::move(residual_gradient));
  });
  if (!norm.residual && !x.device().can_spare(x.bytes())) {
    out.gradient_slot()->recompute = [=] { return apply(x, moments, norm, x.like()); };
  }
  return out;
}

Tensor with_trace(Tensor out, const Tensor& x, const Normalization& norm,
                  const RunningStatistics& running = {}) {
  trace(out, {&x},
        traced::Normalize{norm.weight, norm.bias, norm.epsilon, running.mean, running.variance});
  if (norm.residual) trace(out, {&out, &norm.residual}, traced::Combine{{1, 1}});
  trace(out, {&out}, traced::Rectify{norm.rectifier.slope});
  return out;
}

void expect_running_statistics(const RunningStatistics& running, const Tensor& x) {
  expect_shape("batch_norm: running mean", running.mean, Shape::vector(x.channels()), x);
  expect_shape("batch_norm: running variance", running.variance, Shape::vector(x.channels()), x);
  expect_shape("batch_norm: batch count", running.batches, Shape::vector(1), x);
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): owning `x` is what lets it be overwritten.
Tensor instance_norm(Tensor x, const Normalization& norm) {
  const OpScope op("instance norm");
  return with_trace(normalize(x, norm, sum_statistics(x, {}), {}), x, norm);
}

Tensor batch_norm(Tensor x, const Normalization& norm, const RunningStatistics& running,
                  ReplicaGroup* group) {
  const OpScope op("batch norm");
  expect_running_statistics(running, x);
  const Scope scope{.whole_batch = true, .group = group};
  const ScopedSums sums = sum_statistics(x, scope);
  const Tensor weight = Tensor::uninitialised(x.device(), Shape::vector(1), DType::float64);
  launch(x.device(), weight.shape(),
         kernels::CountBatch{sums.means().sums, x.channels(), running.momentum,
                             running.batches.data(), weight.data<double>()});
  launch(x.device(), running.mean.shape(),
         kernels::UpdateRunningStatistics{sums.means(), weight.data<double>(), running.mean.data(),
                                          running.variance.data()});
  return normalize(x, norm, sums, scope);
}

Tensor batch_norm_frozen(Tensor x, const Normalization& norm, const RunningStatistics& running) {
  const OpScope op("batch norm");
  expect_running_statistics(running, x);
  const ChannelPairs moments(x);
  launch(x.device(), moments.first.shape(),
         kernels::MomentsFromRunning{running.mean.data(), running.variance.data(), norm.epsilon,
                                     moments.first.data(), moments.second.data()});
  return with_trace(apply(x, moments, norm, reuse(x)), x, norm, running);
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace voxwarp
