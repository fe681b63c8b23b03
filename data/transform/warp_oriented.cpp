#include "data/transform/warp_oriented.h"

#include <itkSymmetricSecondRankTensor.h>

#include <algorithm>
#include <span>

#include "core/ops/resample_kernel.h"
#include "data/io/oriented_volume.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

Vec3 with_length(const Vec3& vector, double wanted) {
  return (wanted / std::max(length(vector), 1e-300)) * vector;
}

/// The main axis follows `map`, and the second one does as far as it can at right angles to that
/// (the preservation of principal direction of Alexander et al., 2001).
Matrix3 turned(const Matrix3& tensor, const Matrix3& map) {
  using ItkTensor = itk::SymmetricSecondRankTensor<double, 3>;
  ItkTensor own;
  for (const auto& [row, column] : kUpperTriangle) own(row, column) = tensor.columns[column][row];
  ItkTensor::EigenValuesArrayType rising;
  ItkTensor::EigenVectorsMatrixType rows;
  own.ComputeEigenAnalysis(rising, rows);
  const auto carried = [&](int n) { return map * Vec3{rows(n, 0), rows(n, 1), rows(n, 2)}; };
  const Vec3 first = with_length(carried(2), 1);
  const Vec3 second = with_length(carried(1) - dot(carried(1), first) * first, 1);
  const Matrix3 frame{{cross(first, second), second, first}};
  return frame * Matrix3::diagonal({rising[0], rising[1], rising[2]}) * frame.transposed();
}

bool holds_unit_vectors(const Image& image) {
  for (Index n = 0; image.channels == 3 && n < image.extent().voxels(); ++n) {
    const double size = length(kernels::vector_at(image.values.data(), n));
    if (size > 0 && std::abs(size - 1) > 1e-2) return false;
  }
  return image.channels == 3;
}

}  // namespace

Image warp_oriented(const Image& image, const Transform& transform, const Grid& grid,
                    std::optional<Interpolation> interpolation) {
  const Interpolation usual =
      holds_unit_vectors(image) ? Interpolation::nearest : Interpolation::linear;
  Image warped = warp_image(image, transform, grid, {interpolation.value_or(usual), 0});
  for_each_row(grid.extent, [&](int j, int k) {
    for (int i = 0; i < grid.extent.i; ++i) {
      const std::span own(&warped.at(i, j, k), warped.channels);
      if (std::ranges::count(own, 0.0F) == warped.channels) continue;
      // A field's slope jumps at its voxels, so this is the mean of both sides.
      const auto slope_at = [&](double offset) {
        return transform.jacobian(grid.voxel_to_lps(Vec3::of(i, j, k) + Vec3::all(offset)));
      };
      Matrix3 slope = slope_at(-0.01);
      const Matrix3 ahead = slope_at(0.01);
      for (int axis = 0; axis < 3; ++axis)
        slope.columns[axis] = 0.5 * (slope.columns[axis] + ahead.columns[axis]);
      if (slope.determinant() == 0) continue;
      if (warped.channels == 6) {
        set_tensor(own.data(), turned(tensor_at(own.data()), slope.inverse()));
      } else {
        const Vec3 vector = kernels::vector_at(own.data(), 0);
        kernels::set_vector(own.data(), 0, with_length(slope.inverse() * vector, length(vector)));
      }
    }
  });
  return warped;
}

}  // namespace voxwarp
