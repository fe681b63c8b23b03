#include "core/ops/axis_matrix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/shape.h"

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
  AxisMatrix result(columns_, rows_);
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0; column < columns_; ++column) result(column, row) = (*this)(row, column);
  }
  return result;
}

AxisMatrix AxisMatrix::operator*(const AxisMatrix& first) const {
  expect(columns_ == first.rows_, "matrix product: {} columns, {} rows", columns_, first.rows_);
  AxisMatrix product(rows_, first.columns_);
  for (int row = 0; row < rows_; ++row) {
    for (int via = 0; via < columns_; ++via) {
      const double weight = (*this)(row, via);
      if (weight == 0) continue;
      for (int column = 0; column < first.columns_; ++column) {
        product(row, column) += weight * first(via, column);
      }
    }
  }
  return product;
}

bool AxisMatrix::is_identity() const {
  return rows_ == columns_ && entries_ == filter(rows_, {1.0}).entries_;
}

std::vector<double> gaussian_taps(double sigma, int reach) {
  return normalised_taps(reach, [&](int x) { return std::exp(-0.5 * x * x / (sigma * sigma)); });
}

std::vector<double> cauchy_taps(double sigma, int reach) {
  return normalised_taps(reach, [&](int x) { return 1 / (1 + x * x / (sigma * sigma)); });
}

}  // namespace voxwarp
