#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace voxwarp {

/// out[row] = sum over columns of (row, column) * in[column]. It stores only what is set.
class AxisMatrix {
 public:
  AxisMatrix(int rows, int columns) : columns_(columns), entries_(rows) {}

  /// Correlation with an odd number of taps, with zeros beyond both ends. An axis of size 1 has no
  /// ends: the volume is constant along it.
  static AxisMatrix filter(int size, const std::vector<double>& taps);
  /// Linear interpolation between voxel centres, which lie at half-integers on both grids.
  static AxisMatrix linear_resize(int from, int to);
  /// The same by the cubic B-spline through the voxels, which is mirrored at its ends.
  static AxisMatrix cubic_resize(int from, int to);
  /// Output x takes input floor(x * from / to).
  static AxisMatrix nearest_resize(int from, int to);

  int rows() const { return static_cast<int>(entries_.size()); }
  int columns() const { return columns_; }
  double& operator()(int row, int column) { return entries_[row][column]; }
  double operator()(int row, int column) const {
    const auto found = entries_[row].find(column);
    return found == entries_[row].end() ? 0 : found->second;
  }
  /// By column.
  const std::map<int, double>& row(int index) const { return entries_[index]; }

  AxisMatrix transposed() const;
  /// `first`, then this.
  AxisMatrix operator*(const AxisMatrix& first) const;
  bool is_identity() const;

 private:
  int columns_;
  std::vector<std::map<int, double>> entries_;
};

/// exp(-x^2 / 2 sigma^2) for x in [-reach, reach], scaled to sum to one.
std::vector<double> gaussian_taps(double sigma, int reach);
/// 1 / (1 + x^2 / sigma^2) likewise.
std::vector<double> cauchy_taps(double sigma, int reach);

// Separable linear maps: one banded matrix along each axis. Blurs, resizing and B-splines are all
// of this kind, and the gradient is the transposed matrices, so it is a gather like the map itself.

/// Maps `x` by `matrix_of(axis)` along each axis. The matrices are made once for each device,
/// `name` and extent of `x`, so the name must spell out everything else that they depend on.
Tensor map_axes(const Tensor& x, const std::string& name,
                const std::function<AxisMatrix(int axis)>& matrix_of);

/// The same AxisMatrix::filter along all three axes.
Tensor filter(const Tensor& x, const std::vector<double>& taps);

/// Trilinear, with voxel centres at half-integers; `x` itself if the extent is the same.
Tensor resize(const Tensor& x, Extent extent);
Tensor resize_nearest(const Tensor& x, Extent extent);
/// Resizes a displacement field and converts its values to voxels of the new grid.
Tensor resize_field(const Tensor& field, Extent extent);

/// Bytes that differ for different taps, for the name of a map.
std::string name_of_taps(const std::vector<double>& taps);

}  // namespace voxwarp
