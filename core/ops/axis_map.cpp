#include "core/ops/axis_map.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/launch.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map_kernel.h"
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

/// An AxisMatrix in device memory, without the zeros outside its band.
class BandedMatrix {
 public:
  BandedMatrix(Device& device, int axis, const AxisMatrix& matrix)
      : axis_(axis), rows_(matrix.rows()) {
    std::vector<int> first(rows_);
    for (int row = 0; row < rows_; ++row) {
      // An empty row reads where the one before it does, which is in the cache.
      first[row] = first[std::max(row - 1, 0)];
      bool has_begun = false;
      for (const auto& [column, weight] : matrix.row(row)) {
        if (weight == 0) continue;
        if (!std::exchange(has_begun, true)) first[row] = column;
        band_ = std::max(band_, column - first[row] + 1);
      }
    }
    // Along i, a GPU's neighbouring threads read the same tap of neighbouring rows.
    const bool by_tap = device.kind() == DeviceKind::gpu && axis == 0;
    row_step_ = by_tap ? 1 : band_;
    tap_step_ = by_tap ? rows_ : 1;
    std::vector<float> weights(Index{rows_} * band_);
    for (int row = 0; row < rows_; ++row) {
      first[row] = std::min(first[row], matrix.columns() - band_);
      for (const auto& [column, weight] : matrix.row(row)) {
        if (weight != 0)
          weights[row * row_step_ + (column - first[row]) * tap_step_] = static_cast<float>(weight);
      }
    }
    first_ = Tensor::from_host(device, Shape::vector(rows_), first);
    weights_ = Tensor::from_host(device, Shape::per_sample(rows_, band_), weights);
  }

  Tensor apply(const Tensor& x) const {
    Shape shape = x.shape();
    shape.extent[axis_] = rows_;
    Tensor out = x.like(shape);
    const kernels::BandedRows rows{first_.data<int>(), weights_.data(), band_, row_step_,
                                   tap_step_};
    with_activation_type(x.dtype(), [&]<class T>() {
      launch(x.device(), shape,
             kernels::MapAxis<T>{x.data<T>(), x.shape(), axis_, rows, out.data<T>()});
    });
    return out;
  }

 private:
  int axis_;
  int rows_;
  int band_ = 1;
  int row_step_ = 1;
  int tap_step_ = 1;
  Tensor first_;
  Tensor weights_;
};

/// The passes of a map and of its transpose, each in the order that they run.
struct SeparableMap {
  std::vector<BandedMatrix> forward;
  std::vector<BandedMatrix> backward;
};

SeparableMap make_map(Device& device, Extent input,
                      const std::function<AxisMatrix(int)>& matrix_of) {
  const std::vector<AxisMatrix> matrices{matrix_of(0), matrix_of(1), matrix_of(2)};
  // The pass along i vectorises worst, so it runs while the volume is at its smallest.
  const Extent output{matrices[0].rows(), matrices[1].rows(), matrices[2].rows()};
  const bool shrinks = output.voxels() < input.voxels();
  SeparableMap map;
  for (int pass = 0; pass < 3; ++pass) {
    const int axis = shrinks ? 2 - pass : pass;
    const AxisMatrix& matrix = matrices[axis];
    expect(matrix.columns() == input[axis], "map_axes: {} columns for {} voxels", matrix.columns(),
           input[axis]);
    if (matrix.is_identity()) continue;
    map.forward.emplace_back(device, axis, matrix);
    map.backward.emplace(map.backward.begin(), device, axis, matrix.transposed());
  }
  return map;
}

Tensor run_passes(Tensor x, const std::vector<BandedMatrix>& passes) {
  for (const BandedMatrix& pass : passes) x = pass.apply(x);
  return x;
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
  const auto& map =
      x.device().cached<SeparableMap>(fmt::format("map {} from {}", name, to_string(x.extent())),
                                      [&] { return make_map(x.device(), x.extent(), matrix_of); });
  if (map.forward.empty()) return x;
  Tensor out = run_passes(x, map.forward);
  if (Trace::current() != nullptr)
    trace(out, {&x}, traced::MapAxes{{matrix_of(0), matrix_of(1), matrix_of(2)}});
  record(out, x, [&map](Tensor gradient) { return run_passes(std::move(gradient), map.backward); });
  return out;
}

Tensor filter(const Tensor& x, const std::vector<double>& taps) {
  const OpScope op("filter");
  return map_axes(x, "filter " + name_of_taps(taps),
                  [&](int axis) { return AxisMatrix::filter(x.extent()[axis], taps); });
}

Tensor resize(const Tensor& x, Extent extent) {
  const OpScope op("resize");
  return map_axes(x, "linear to " + to_string(extent), [&](int axis) {
    return AxisMatrix::linear_resize(x.extent()[axis], extent[axis]);
  });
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
  return resize(scale_components(field, {ratio(0), ratio(1), ratio(2)}), extent);
}

std::string name_of_taps(const std::vector<double>& taps) {
  return {reinterpret_cast<const char*>(taps.data()), taps.size() * sizeof(double)};
}

}  // namespace voxwarp
