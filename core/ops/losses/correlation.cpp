#include "core/ops/losses/correlation.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/cpu/kernels/fused.h"
#include "core/error.h"
#include "core/gpu/kernels/windows_kernel.h"
#include "core/gpu/reduction.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/correlation_kernel.h"
#include "core/ops/losses/mean.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

/// The fused loops see nothing beyond a slice, which under a mask differs from seeing copies of it
/// only by a factor.
bool runs_fused(const Tensor& image, const Tensor& mask) {
  return runs_tuned_cpu_kernels(image.device()) &&
         std::min({image.extent().i, image.extent().j, mask ? 2 : image.extent().k}) > 1;
}

const Tensor& taps_on(Device& device, const std::vector<double>& window) {
  return device.cached<Tensor>("taps " + name_of_taps(window), [&] {
    return Tensor::from_host(device, Shape::vector(static_cast<int>(window.size())),
                             std::vector<float>(window.begin(), window.end()));
  });
}

/// Nothing unless a GPU runs this window in tiles.
std::optional<kernels::WindowTiles> tiles_for(const Tensor& image,
                                              const std::vector<double>& window) {
  const int reach = static_cast<int>(window.size() / 2);
  if (!image.device().runs(Tuned::windows) || reach > kernels::WindowTiles::kMostReach)
    return std::nullopt;
  return kernels::WindowTiles{image.extent(), reach, taps_on(image.device(), window).data()};
}

/// Reduces the terms of the loss, and fills `factors` if there is such a tensor.
Tensor correlate(const Tensor& truth, const Tensor& prediction, const Tensor& mask,
                 const LnccOptions& options, const Tensor& factors) {
  Device& device = truth.device();
  const Shape& shape = truth.shape();
  const std::vector<double>& window = options.window;
  const Tensor& taps = taps_on(device, window);
  const kernels::VoxelMoments voxels{truth.data(), prediction.data(), {mask.data()}};
  const auto row_mass = static_cast<float>(std::accumulate(window.begin(), window.end(), 0.0));
  if (runs_fused(truth, mask)) {
    const float share =
        shape.extent.k > 1 ? 1 : squared(static_cast<float>(window[window.size() / 2]) / row_mass);
    return cpu::correlate_windows(device, {shape,
                                           voxels,
                                           {taps.data(), window.size()},
                                           share * options.smooth_numerator,
                                           share * options.smooth_denominator,
                                           factors.data()});
  }
  const kernels::WindowScore score{voxels.weights, options.smooth_numerator,
                                   options.smooth_denominator, factors.data(), shape.elements()};
  if (const auto tiles = tiles_for(truth, window)) {
    const Tensor partial =
        truth.like({shape.batch, {static_cast<int>(tiles->count().voxels()), 1, 1}, 2});
    gpu::launch_blocks(device, partial.elements() / 2,
                       kernels::CorrelateTiles{*tiles, voxels, score, partial.data()});
    Tensor sums = Tensor::uninitialised(device, Shape::per_sample(shape.batch, 2), DType::float64);
    gpu::fold_lanes(partial, sums.data<double>());
    return sums;
  }
  const auto along = [&]<class Source>(int axis, const Source& source, float padding_mass) {
    return kernels::WindowAlongAxis<Source>{
        source, shape.extent, axis, taps.data(), taps.channels() / 2, mask ? 0 : padding_mass};
  };

  const Tensor row_storage = truth.like(shape.with_batch(6 * shape.batch));
  const Tensor plane_storage = row_storage.like();
  const kernels::StoredMoments rows{row_storage.data(), shape.elements()};
  const kernels::StoredMoments planes{plane_storage.data(), shape.elements()};
  launch(device, shape, kernels::GrowWindow<kernels::VoxelMoments>{along(0, voxels, 1), rows});
  launch(device, shape,
         kernels::GrowWindow<kernels::StoredMoments>{along(1, rows, row_mass), planes});
  return reduce(device, shape,
                kernels::CorrelateWindows{along(2, planes, row_mass * row_mass), score});
}

}  // namespace

Tensor lncc(const Tensor& truth, const Tensor& prediction, const LnccOptions& options,
            const Tensor& mask) {
  const OpScope op("lncc");
  expect_comparable("lncc: an argument", truth, prediction, mask);
  expect(options.window.size() % 2 == 1, "lncc: needs an odd window");
  if (truth.channels() > 1) {
    return mean_over_channels(truth, prediction,
                              [&](auto& t, auto& p) { return lncc(t, p, options, mask); });
  }
  const GradientSink to_prediction = sink_of(prediction);
  const Tensor factors =
      to_prediction ? truth.like(truth.shape().with_batch(3 * truth.batch())) : Tensor();
  const WeightedMean mean(correlate(truth, prediction, mask, options, factors));
  Tensor value = mean.value;
  record(value, !!to_prediction, [=, window = options.window](const Tensor& value_gradient) {
    const Tensor upstream = mean.gradient_of_sum(value_gradient);
    const auto tiles = tiles_for(truth, window);
    const Tensor gathered = tiles || runs_fused(truth, mask) ? factors : filter(factors, window);
    Tensor gradient = prediction.like();
    const kernels::LnccGradient kernel{{truth.data(), prediction.data(), {mask.data()}},
                                       gathered.data(),
                                       gradient.elements(),
                                       upstream.data(),
                                       gradient.data()};
    if (runs_fused(truth, mask)) {
      cpu::gather_lncc_gradient(gradient.device(), gradient.shape(),
                                std::vector<float>(window.begin(), window.end()), kernel);
    } else if (tiles) {
      gpu::launch_blocks(gradient.device(), gradient.batch() * tiles->count().voxels(),
                         kernels::LnccGradientOfTiles{*tiles, kernel});
    } else {
      launch(gradient.device(), gradient.shape(), kernel);
    }
    to_prediction->add(std::move(gradient));
  });
  return value;
}

Tensor gncc(const Tensor& truth, const Tensor& prediction, const Tensor& mask,
            double smooth_numerator) {
  const OpScope op("gncc");
  expect_comparable("gncc: an argument", truth, prediction, mask);
  if (truth.channels() > 1) {
    return mean_over_channels(truth, prediction,
                              [&](auto& t, auto& p) { return gncc(t, p, mask, smooth_numerator); });
  }
  const auto images = [=] {
    return kernels::SumImageMoments{truth.data(), prediction.data(), {mask.data()}};
  };
  const Tensor sums = reduce(truth.device(), truth.shape(), images());
  Tensor value = truth.like(Shape::per_sample(truth.batch()));
  const Tensor factors = truth.like(Shape::per_sample(truth.batch(), 4));
  launch(truth.device(), value.shape(),
         kernels::FinishGncc{sums.data<double>(), value.data(), factors.data(), smooth_numerator});
  record(value, prediction, [=](const Tensor& upstream) {
    Tensor gradient = prediction.like();
    launch(gradient.device(), gradient.shape(),
           kernels::GnccGradient{images(), factors.data(), upstream.data(), gradient.data()});
    return gradient;
  });
  return value;
}

}  // namespace voxwarp
