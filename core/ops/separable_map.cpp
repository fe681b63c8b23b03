#include "core/ops/separable_map.h"

#include <algorithm>

#include "core/gpu/kernels/axis_maps_kernel.h"
#include "core/launch.h"
#include "core/ops/arithmetic.h"

namespace voxwarp {

using kernels::MapRowGroups;

SeparableMap::SeparableMap(Device& device, const std::vector<AxisMatrix>& matrices,
                           bool starts_with_i) {
  const bool is_gpu = device.kind() == DeviceKind::gpu;
  for (int turn = 0; turn < 3; ++turn) {
    const int axis = starts_with_i ? turn : 2 - turn;
    const AxisMatrix& matrix = matrices[axis];
    if (matrix.is_identity()) continue;
    Pass& pass = passes_.emplace_back(Pass{axis, matrix.rows(), {}, {}, is_gpu && axis == 0});
    pass.single = bands_of(device, matrix, 1, pass.is_by_tap);
    if (is_gpu && axis > 0 && pass.single.band >= MapRowGroups::kRows)
      pass.grouped = bands_of(device, matrix, MapRowGroups::kRows, false);
  }
}

SeparableMap::Bands SeparableMap::bands_of(Device& device, const AxisMatrix& matrix,
                                           int rows_per_group, bool is_by_tap) {
  const int groups = divided_up(matrix.rows(), rows_per_group);
  const auto for_each_entry = [&](const auto& visit) {
    for (int row = 0; row < matrix.rows(); ++row) {
      for (const auto& [column, weight] : matrix.row(row)) {
        if (weight != 0) visit(row / rows_per_group, row % rows_per_group, column, weight);
      }
    }
  };
  std::vector<int> first(groups, matrix.columns());
  for_each_entry(
      [&](int group, int, int column, double) { first[group] = std::min(first[group], column); });
  int band = 1;
  for_each_entry([&](int group, int, int column, double) {
    band = std::max(band, column - first[group] + 1);
  });
  for (int group = 0; group < groups; ++group) {
    // An empty row reads where the one before it does, which is in the cache.
    if (first[group] == matrix.columns()) first[group] = group > 0 ? first[group - 1] : 0;
    first[group] = std::min(first[group], matrix.columns() - band);
  }
  std::vector<float> weights(Index{groups} * band * rows_per_group);
  for_each_entry([&](int group, int row, int column, double weight) {
    const Index tap = column - first[group];
    weights[(is_by_tap ? tap * groups + group : Index{group} * band + tap) * rows_per_group + row] =
        static_cast<float>(weight);
  });
  return {band, Tensor::from_host(device, Shape::vector(groups), first),
          Tensor::from_host(device, Shape::per_sample(groups, band * rows_per_group), weights)};
}

kernels::BandedRows SeparableMap::view_of(const Pass& pass) {
  const auto& [band, first, weights] = pass.single;
  return {first.data<int>(), weights.data(), band, pass.is_by_tap ? 1 : band,
          pass.is_by_tap ? pass.rows : 1};
}

Tensor SeparableMap::run(const Pass& pass, const Tensor& x) {
  Shape shape = x.shape();
  shape.extent[pass.axis] = pass.rows;
  Tensor out = x.like(shape);
  if (const auto& [band, first, weights] = pass.grouped;
      first && x.dtype() == DType::float32 && x.device().runs(Tuned::axis_maps)) {
    shape.extent[pass.axis] = first.channels();
    gpu::launch(x.device(), shape,
                MapRowGroups{x.data(), x.shape(), out.shape(), pass.axis, band, first.data<int>(),
                             weights.data(), out.data()});
    return out;
  }
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), shape,
           kernels::MapAxis<T>{x.data<T>(), x.shape(), pass.axis, view_of(pass), out.data<T>()});
  });
  return out;
}

Tensor SeparableMap::in_one_pass(const Tensor& x, const Factors& factors) const {
  constexpr Index kMostTapsPerVoxel = 16;
  constexpr kernels::BandedRows kStays{nullptr, nullptr, 1, 0, 0};
  kernels::NarrowBands bands{{kStays, kStays, kStays}, x.shape()};
  Shape shape = x.shape();
  Index taps = 1;
  for (const Pass& pass : passes_) {
    bands.axes[pass.axis] = view_of(pass);
    shape.extent[pass.axis] = pass.rows;
    taps *= pass.single.band;
  }
  Tensor out;
  if (taps * shape.elements() > kMostTapsPerVoxel * std::max(shape.elements(), x.elements()))
    return out;
  if (x.channels() == 3 && x.dtype() == DType::float32) {
    out = x.like(shape);
    gpu::launch(
        x.device(), shape.with_channels(1),
        kernels::MapField{x.data(), bands, {factors[0], factors[1], factors[2]}, out.data()});
    return out;
  }
  with_activation_type(x.dtype(), [&]<class T>() {
    using Run = kernels::ChannelRun<T>;
    if (!Run::suits(x.channels(), x.data<T>())) return;
    out = x.like(shape);
    gpu::launch(x.device(), shape.with_channels(shape.channels / Run::kLength),
                kernels::MapRuns<T>{x.data<T>(), bands, out.data<T>()});
  });
  return out;
}

Tensor SeparableMap::operator()(Tensor x, const Factors& factors) const {
  x = x.detached();
  if (x.device().runs(Tuned::axis_maps)) {
    if (Tensor out = in_one_pass(x, factors)) return out;
  }
  if (factors != kUnscaled) x = scale_components(x, factors);
  for (const Pass& pass : passes_) x = run(pass, x);
  return x;
}

}  // namespace voxwarp
