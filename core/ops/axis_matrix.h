// Linear maps along one axis of a volume, as small matrices on the host.
#pragma once

#include <vector>

namespace voxwarp {

/// out[row] = sum over columns of (row, column) * in[column]
class AxisMatrix {
 public:
  AxisMatrix(int rows, int columns)
      : rows_(rows), columns_(columns), entries_(static_cast<std::size_t>(rows) * columns) {}

  /// Correlation with an odd number of taps, with zeros beyond both ends. An axis of size 1 has no
  /// ends: the volume is constant along it.
  static AxisMatrix filter(int size, const std::vector<double>& taps);
  /// Linear interpolation between voxel centres, which lie at half-integers on both grids.
  static AxisMatrix linear_resize(int from, int to);
  /// Output x takes input floor(x * from / to).
  static AxisMatrix nearest_resize(int from, int to);

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  double& operator()(int row, int column) { return entries_[index(row, column)]; }
  double operator()(int row, int column) const { return entries_[index(row, column)]; }

  AxisMatrix transposed() const;
  /// `first`, then this.
  AxisMatrix operator*(const AxisMatrix& first) const;
  bool is_identity() const;

 private:
  std::size_t index(int row, int column) const {
    return static_cast<std::size_t>(row) * columns_ + column;
  }

  int rows_;
  int columns_;
  std::vector<double> entries_;
};

/// exp(-x^2 / 2 sigma^2) for x in [-reach, reach], scaled to sum to one.
std::vector<double> gaussian_taps(double sigma, int reach);
/// 1 / (1 + x^2 / sigma^2) likewise.
std::vector<double> cauchy_taps(double sigma, int reach);

}  // namespace voxwarp
