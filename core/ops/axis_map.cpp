#include "core/ops/axis_map.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/device.h"
#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/resample_kernel.h"
#include "core/ops/separable_map.h"
#include "core/profile.h"
#include "core/shape.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

template <class Profile>
std::vector<double> normalised_taps(int reach, const Profile& profile) {
  std::vector<double> taps;
  for (int x = -reach; x <= reach; ++x) taps.push_back(profile(x));
  const double total = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= total;
  return taps;
}

/// A map and its transpose.
using BothWays = std::pair<SeparableMap, SeparableMap>;

BothWays make_maps(Device& device, Extent input, const std::function<AxisMatrix(int)>& matrix_of) {
  std::vector<AxisMatrix> matrices;
  std::vector<AxisMatrix> transposes;
  Extent output;
  for (int axis = 0; axis < 3; ++axis) {
    const AxisMatrix& matrix = matrices.emplace_back(matrix_of(axis));
    expect(matrix.columns() == input[axis], "map_axes: {} columns for {} voxels", matrix.columns(),
           input[axis]);
    transposes.push_back(matrix.transposed());
    output[axis] = matrix.rows();
  }
  // The pass along i vectorises worst, so it runs while the volume is at its smallest.
  const bool shrinks = output.voxels() < input.voxels();
  return {{device, matrices, !shrinks}, {device, transposes, shrinks}};
}

Tensor map_and_scale(const Tensor& x, const std::string& name,
                     const std::function<AxisMatrix(int)>& matrix_of,
                     const SeparableMap::Factors& factors) {
  const auto& maps =
      x.device().cached<BothWays>(fmt::format("map {} from {}", name, to_string(x.extent())),
                                  [&] { return make_maps(x.device(), x.extent(), matrix_of); });
  if (maps.first.is_identity()) return x;
  Tensor out = maps.first(x, factors);
  if (Trace::current() != nullptr)
    trace(out, {&x}, traced::MapAxes{{matrix_of(0), matrix_of(1), matrix_of(2)}});
  record(out, x,
         [&maps, factors](Tensor gradient) { return maps.second(std::move(gradient), factors); });
  return out;
}

Tensor resize_and_scale(const Tensor& x, Extent extent, const SeparableMap::Factors& factors) {
  const auto matrix_of = [&](int axis) {
    return AxisMatrix::linear_resize(x.extent()[axis], extent[axis]);
  };
  return map_and_scale(x, "linear to " + to_string(extent), matrix_of, factors);
}

}  // namespace

AxisMatrix AxisMatrix::filter(int size, const std::vector<double>& taps) {
  expect(taps.size() % 2 == 1, "filter: {} taps have no centre", taps.size());
  const int reach = static_cast<int>(taps.size() / 2);
  AxisMatrix matrix(size, size);
  for (int row = 0; row < size; ++row) {
    for (int at = std::max(0, row - reach); at <= std::min(size - 1, row + reach); ++at) {
      matrix(row, at) = taps[at - row + reach];
    }
  }
  if (size == 1) matrix(0, 0) = std::accumulate(taps.begin(), taps.end(), 0.0);
  return matrix;
}

AxisMatrix AxisMatrix::linear_resize(int from, int to) {
  AxisMatrix matrix(to, from);
  for (int row = 0; row < to; ++row) {
    const double at = std::clamp((row + 0.5) * from / to - 0.5, 0.0, from - 1.0);
    const int below = static_cast<int>(at);
    matrix(row, below) += 1 - (at - below);
    matrix(row, std::min(below + 1, from - 1)) += at - below;
  }
  return matrix;
}

AxisMatrix AxisMatrix::cubic_resize(int from, int to) {
  if (from == to || from == 1) return linear_resize(from, to);
  using Spline = kernels::ResampleWidely;
  // A voxel's share in a coefficient falls by this factor with each step between them.
  const double pole = std::sqrt(3.0) - 2;
  const std::vector<double> shares =
      normalised_taps(6, [&](int x) { return std::pow(pole, std::abs(x)); });
  AxisMatrix coefficients(from, from);
  for (int row = 0; row < from; ++row) {
    for (int n = 0; n < std::ssize(shares); ++n)
      coefficients(row, Spline::mirrored(row + n - 6, from)) += shares[n];
  }
  AxisMatrix values(to, from);
  for (int row = 0; row < to; ++row) {
    const Spline::Taps taps((row + 0.5) * from / to - 0.5, from, 1);
    for (int n = 0; n < 4; ++n) values(row, static_cast<int>(taps.offset[n])) += taps.weight[n];
  }
  return values * coefficients;
}

AxisMatrix AxisMatrix::nearest_resize(int from, int to) {
  AxisMatrix matrix(to, from);
  for (int row = 0; row < to; ++row) matrix(row, static_cast<int>(Index{row} * from / to)) = 1;
  return matrix;
}

AxisMatrix AxisMatrix::transposed() const {
  AxisMatrix result(columns_, rows());
  for (int row = 0; row < rows(); ++row) {
    for (const auto& [column, weight] : entries_[row]) result(column, row) = weight;
  }
  return result;
}

AxisMatrix AxisMatrix::operator*(const AxisMatrix& first) const {
  expect(columns_ == first.rows(), "matrix product: {} columns, {} rows", columns_, first.rows());
  AxisMatrix product(rows(), first.columns_);
  for (int row = 0; row < rows(); ++row) {
    for (const auto& [via, second] : entries_[row]) {
      for (const auto& [column, weight] : first.row(via)) product(row, column) += second * weight;
    }
  }
  return product;
}

bool AxisMatrix::is_identity() const {
  for (int row = 0; row < rows(); ++row) {
    if (!entries_[row].contains(row)) return false;
    for (const auto& [column, weight] : entries_[row]) {
      if (weight != (column == row ? 1 : 0)) return false;
    }
  }
  return rows() == columns_;
}

std::vector<double> gaussian_taps(double sigma, int reach) {
  return normalised_taps(reach, [&](int x) { return std::exp(-0.5 * x * x / (sigma * sigma)); });
}

std::vector<double> cauchy_taps(double sigma, int reach) {
  return normalised_taps(reach, [&](int x) { return 1 / (1 + x * x / (sigma * sigma)); });
}

Tensor map_axes(const Tensor& x, const std::string& name,
                const std::function<AxisMatrix(int axis)>& matrix_of) {
  const OpScope op("separable map");
  return map_and_scale(x, name, matrix_of, SeparableMap::kUnscaled);
}

Tensor filter(const Tensor& x, const std::vector<double>& taps) {
  const OpScope op("filter");
  return map_axes(x, "filter " + name_of_taps(taps),
                  [&](int axis) { return AxisMatrix::filter(x.extent()[axis], taps); });
}

Tensor resize(const Tensor& x, Extent extent) {
  const OpScope op("resize");
  return resize_and_scale(x, extent, SeparableMap::kUnscaled);
}

Tensor resize_nearest(const Tensor& x, Extent extent) {
  const OpScope op("resize");
  return map_axes(x, "nearest to " + to_string(extent), [&](int axis) {
    return AxisMatrix::nearest_resize(x.extent()[axis], extent[axis]);
  });
}

Tensor resize_field(const Tensor& field, Extent extent) {
  const OpScope op("resize");
  if (extent == field.extent()) return field;
  const auto ratio = [&](int axis) {
    return static_cast<float>(extent[axis]) / static_cast<float>(field.extent()[axis]);
  };
  const SeparableMap::Factors factors{ratio(0), ratio(1), ratio(2)};
  if (field.device().runs(Tuned::axis_maps) && Trace::current() == nullptr)
    return resize_and_scale(field, extent, factors);
  return resize(scale_components(field, factors), extent);
}

std::string name_of_taps(const std::vector<double>& taps) {
  return {reinterpret_cast<const char*>(taps.data()), taps.size() * sizeof(double)};
}

}  // namespace voxwarp
