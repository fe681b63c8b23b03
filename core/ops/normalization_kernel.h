#pragma once

#include "core/cpu/kernels/tuned.h"
#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

template <class T>
struct SumValuesAndSquares {
  const T* x;

  VOXWARP_HD Sums<2, double> operator()(const Site& at) const {
    const double value = widen(x[at.element]);
    return {{value, value * value}};
  }
  VOXWARP_HD auto with_streams(const auto& use) { return use(x); }
};

/// Over `width + 1` totals: the sums of all samples, then the number of voxels in them.
struct PoolSamples {
  const double* sums;
  int samples, width;
  double voxels_per_sample;
  double* totals;

  VOXWARP_HD void operator()(Index s) const {
    double total = 0;
    for (Index n = 0; n < samples; ++n)
      total += s < width ? sums[n * width + s] : voxels_per_sample;
    totals[s] = total;
  }
};

/// The means of a two-term reduction, over one sample or (after PoolSamples) over all of them.
struct TermMeans {
  const double* sums;
  int channels;
  bool pooled;
  double voxels_per_sample;

  VOXWARP_HD double count() const { return pooled ? sums[2 * channels] : voxels_per_sample; }
  VOXWARP_HD double mean(int n, int c, int term) const {
    return sums[2 * ((pooled ? 0 : Index{n}) * channels + c) + term] / count();
  }
  VOXWARP_HD double variance(int n, int c) const {
    return greater(0.0, mean(n, c, 1) - squared(mean(n, c, 0)));
  }
};

/// Over samples and channels, like the next two.
struct MomentsFromSums {
  TermMeans means;
  float epsilon;
  float* mean;
  float* inverse_deviation;

  VOXWARP_HD void operator()(const Site& at) const {
    mean[at.element] = static_cast<float>(means.mean(at.n, at.c, 0));
    inverse_deviation[at.element] =
        static_cast<float>(1 / sqrt(means.variance(at.n, at.c) + epsilon));
  }
};

struct MomentsFromRunning {
  const float* running_mean;
  const float* running_variance;
  float epsilon;
  float* mean;
  float* inverse_deviation;

  VOXWARP_HD void operator()(const Site& at) const {
    mean[at.element] = running_mean[at.c];
    inverse_deviation[at.element] = 1 / sqrtf(running_variance[at.c] + epsilon);
  }
};

struct StoreTermMeans {
  TermMeans means;
  float* first;
  float* second;

  VOXWARP_HD void operator()(const Site& at) const {
    first[at.element] = static_cast<float>(means.mean(at.n, at.c, 0));
    second[at.element] = static_cast<float>(means.mean(at.n, at.c, 1));
  }
};

/// Over one element. Batch t gets the weight max(10 / (t + 9), 1 - momentum), so the average spans
/// about the last tenth of a short run. Early weights change fast, and statistics that lag behind
/// them multiply their error from layer to layer. A batch that is not finite gets none.
struct CountBatch {
  /// From PoolSamples. Not a TermMeans: nvcc 12.4 never finishes the loop below if count() may
  /// read either global memory or a kernel's argument.
  const double* totals;
  int channels;
  float momentum;
  float* batches;
  double* weight;

  VOXWARP_HD void operator()(Index) const {
    const double share = 1 / totals[2 * channels];
    bool is_sound = true;
    for (int c = 0; c < channels; ++c)
      is_sound &= is_finite(static_cast<float>(share * totals[2 * c + 1]));
    if (is_sound) *batches += 1;
    *weight = is_sound ? greater(10 / (*batches + 9.0), 1.0 - momentum) : 0;
  }
};

/// Over the channels.
struct UpdateRunningStatistics {
  TermMeans means;
  const double* weight;
  float* mean;
  float* variance;

  VOXWARP_HD void operator()(const Site& at) const {
    if (*weight == 0) return;
    const int c = at.c;
    const double unbias = means.count() / greater(means.count() - 1, 1.0);
    mean[c] += static_cast<float>(*weight * (means.mean(0, c, 0) - mean[c]));
    variance[c] += static_cast<float>(*weight * (unbias * means.variance(0, c) - variance[c]));
  }
};

/// weight * (x - mean) / deviation + bias, with the moments of each sample and channel.
template <class T>
struct Rescaled {
  const T* x;
  const float* mean;
  const float* inverse_deviation;
  int channels;
  const float* weight;
  const float* bias;

  VOXWARP_HD Index group(const Site& at) const { return Index{at.n} * channels + at.c; }
  VOXWARP_HD float standardised(const Site& at) const {
    return (widen(x[at.element]) - mean[group(at)]) * inverse_deviation[group(at)];
  }
  VOXWARP_HD float operator[](const Site& at) const {
    return standardised(at) * weight[at.c] + bias[at.c];
  }
};

template <class T>
struct Normalize {
  Rescaled<T> rescaled;
  const T* residual;
  float slope;
  T* out;

  VOXWARP_HD void operator()(const Site& at) const {
    float value = rescaled[at];
    if (residual != nullptr) value += widen(residual[at.element]);
    out[at.element] = T(rectify(value, slope));
  }
  VOXWARP_HD auto with_streams(const auto& use) {
    return residual != nullptr ? use(rescaled.x, residual, out) : use(rescaled.x, out);
  }
};

/// With g the gradient before the rectifier and z the standardised input, sums g and g z, which
/// are also the gradients of the bias and the weight.
template <class T>
struct SumNormGradients {
  Rescaled<T> rescaled;
  /// Only after a residual. Otherwise the rectifier's side is cheaper to work out again.
  const T* out;
  const T* out_gradient;
  float slope;

  /// Positive where the rectifier's input was.
  VOXWARP_HD float side(const Site& at) const {
    return out != nullptr ? widen(out[at.element]) : rescaled[at];
  }
  VOXWARP_HD float before_rectifier(const Site& at, float on_side) const {
    return widen(out_gradient[at.element]) * (on_side > 0 ? 1.0F : slope);
  }
  VOXWARP_HD Sums<2> operator()(const Site& at) const { return terms(at, side(at)); }
  VOXWARP_HD Sums<2> terms(const Site& at, float on_side) const {
    const float gradient = before_rectifier(at, on_side);
    return {{gradient, gradient * rescaled.standardised(at)}};
  }
  VOXWARP_HD auto with_streams(const auto& use) {
    return out != nullptr ? use(rescaled.x, out, out_gradient) : use(rescaled.x, out_gradient);
  }
};

/// dx = weight / deviation * (g - mean(g) - z * mean(g z))
template <class T>
struct NormInputGradient {
  SumNormGradients<T> terms;
  const float* mean_gradient;
  const float* mean_product;
  T* x_gradient;
  T* residual_gradient;

  VOXWARP_HD void operator()(const Site& at) const {
    const Rescaled<T>& input = terms.rescaled;
    const Index group = input.group(at);
    const float gradient = terms.before_rectifier(at, terms.side(at));
    const float centred =
        gradient - mean_gradient[group] - input.standardised(at) * mean_product[group];
    x_gradient[at.element] = T(input.weight[at.c] * input.inverse_deviation[group] * centred);
    if (residual_gradient != nullptr) residual_gradient[at.element] = T(gradient);
  }
  VOXWARP_HD auto with_streams(const auto& use) {
    const T*& x = terms.rescaled.x;
    if (terms.out == nullptr) return use(x, terms.out_gradient, x_gradient);
    if (residual_gradient == nullptr) return use(x, terms.out, terms.out_gradient, x_gradient);
    return use(x, terms.out, terms.out_gradient, x_gradient, residual_gradient);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_REDUCTION, kernels::SumValuesAndSquares);
VOXWARP_KERNEL(kernels::PoolSamples);
VOXWARP_KERNEL(kernels::MomentsFromSums);
VOXWARP_KERNEL(kernels::MomentsFromRunning);
VOXWARP_KERNEL(kernels::StoreTermMeans);
VOXWARP_KERNEL(kernels::CountBatch);
VOXWARP_KERNEL(kernels::UpdateRunningStatistics);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::Normalize);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_REDUCTION, kernels::SumNormGradients);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, kernels::NormInputGradient);
VOXWARP_TUNED_KERNEL(kernels::Normalize<float>);
VOXWARP_TUNED_KERNEL(kernels::NormInputGradient<float>);
VOXWARP_TUNED_REDUCTION(kernels::SumValuesAndSquares<float>);
VOXWARP_TUNED_REDUCTION(kernels::SumNormGradients<float>);
}  // namespace voxwarp
