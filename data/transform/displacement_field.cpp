#include "data/transform/displacement_field.h"

#include "core/error.h"
#include "data/transform/field_inverter.h"
#include "data/transform/interpolation.h"

namespace voxwarp {
namespace {

// Its grid is rounded as a NIfTI header rounds it, so that the saved field warps exactly alike.
DisplacementField zero_field(const Grid& image_grid) {
  Grid grid = nearest_orthogonal(image_grid);
  const auto round_to_float = [](Vec3& vector) {
    for (int axis = 0; axis < 3; ++axis) vector[axis] = static_cast<float>(vector[axis]);
  };
  std::ranges::for_each(grid.voxel_to_lps.linear.columns, round_to_float);
  round_to_float(grid.voxel_to_lps.offset);
  return {Image::filled(grid, 0, 3)};
}

}  // namespace

Vec3 DisplacementField::operator()(const Vec3& fixed_lps) const {
  const Vec3 voxel = grid().lps_to_voxel()(fixed_lps);
  if (!grid().contains_voxel(voxel)) return fixed_lps;
  return fixed_lps + Cell(grid().extent, 3, voxel).interpolate_vector(lps_mm.values.data());
}

DisplacementField compose_field(std::span<const float> network_field,
                                const PairPlacement& placement, const Grid& fixed_grid) {
  const Extent network = placement.fixed.extent;
  expect(network_field.empty() || std::ssize(network_field) == 3 * network.voxels(),
         "compose_field: {} values for a grid of {}", network_field.size(), to_string(network));
  DisplacementField field = zero_field(fixed_grid);
  const Affine to_lps = field.grid().voxel_to_lps;
  const Affine to_network = placement.fixed.lps_to_voxel() * to_lps;
  for_each_voxel(field.grid().extent, [&](const Vec3& voxel, Index offset) {
    Vec3 at = to_network(voxel);
    if (!network_field.empty()) {
      at = at + Cell(network, 3, at).interpolate_vector(network_field.data());
    }
    set_vector(field.lps_mm.values.data(), offset,
               placement.moving.voxel_to_lps(at) - to_lps(voxel));
  });
  return field;
}

DisplacementField invert_field(const DisplacementField& field, const Grid& moving_grid) {
  const FieldInverter inverter(field);
  DisplacementField inverse = zero_field(moving_grid);
  const Grid& grid = inverse.grid();
  for_each_row(grid.extent, [&](int j, int k) {
    std::optional<FieldInverter::Sample> neighbour;
    for (int i = 0; i < grid.extent.i; ++i) {
      const Vec3 moving_lps = grid.voxel_to_lps(Vec3::of(i, j, k));
      neighbour = inverter.solve(moving_lps, neighbour);
      set_vector(inverse.lps_mm.values.data(), grid.extent.offset(i, j, k),
                 field.grid().voxel_to_lps(neighbour->voxel) - moving_lps);
    }
  });
  return inverse;
}

std::vector<Vec3> carry_to_fixed(const DisplacementField& field,
                                 const std::vector<Vec3>& moving_points_lps) {
  const FieldInverter inverter(field);
  std::vector<Vec3> fixed_points_lps = moving_points_lps;
  for (Vec3& point : fixed_points_lps) {
    point = field.grid().voxel_to_lps(inverter.solve(point).voxel);
  }
  return fixed_points_lps;
}

double inverse_residual_voxels(const DisplacementField& field, const DisplacementField& inverse) {
  struct Sum {
    double distance = 0;
    Index voxels = 0;
  };
  const Grid& grid = field.grid();
  const Affine lps_to_inverse = inverse.grid().lps_to_voxel();
  const Matrix3 mm_to_voxels = grid.voxel_to_lps.linear.inverse();
  std::vector<Sum> rows(grid.extent.voxels() / grid.extent.i);
  for_each_row(grid.extent, [&](int j, int k) {
    Sum& row = rows[Index{k} * grid.extent.j + j];
    for (int i = 0; i < grid.extent.i; ++i) {
      const Vec3 there = vector_at(field.lps_mm.values.data(), grid.extent.offset(i, j, k));
      const Vec3 landed = lps_to_inverse(grid.voxel_to_lps(Vec3::of(i, j, k)) + there);
      if (!inverse.grid().contains_voxel(landed)) continue;
      const Vec3 back =
          Cell(inverse.grid().extent, 3, landed).interpolate_vector(inverse.lps_mm.values.data());
      row.distance += length(mm_to_voxels * (there + back));
      ++row.voxels;
    }
  });
  Sum total;
  for (const Sum& row : rows) total = {total.distance + row.distance, total.voxels + row.voxels};
  return total.distance / static_cast<double>(total.voxels);
}

}  // namespace voxwarp
