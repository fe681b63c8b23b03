#include "data/preprocess/distortion.h"

#include <algorithm>

namespace voxwarp {
namespace {

/// The two control points around a coordinate along one axis, and the weight of the second.
struct Bracket {
  int first;
  int second;
  double weight;

  Bracket(double at, int voxels, int control_points) {
    const double coarse =
        std::clamp((at + 0.5) * control_points / voxels - 0.5, 0.0, control_points - 1.0);
    first = static_cast<int>(coarse);
    second = std::min(first + 1, control_points - 1);
    weight = coarse - first;
  }

  template <class ValueAt>
  Vec3 blend(const ValueAt& value_at) const {
    return (1 - weight) * value_at(first) + weight * value_at(second);
  }
};

/// The field at control index `i`, interpolated along the other two axes.
Vec3 blend_across(const CoarseField& field, int i, const Bracket& along_j, const Bracket& along_k) {
  return along_k.blend([&](int k) {
    return along_j.blend([&](int j) { return field.displacements[field.extent.offset(i, j, k)]; });
  });
}

}  // namespace

Vec3 CoarseField::at(const Vec3& point, Extent shape) const {
  const Bracket along_j(point.y, shape.j, extent.j);
  const Bracket along_k(point.z, shape.k, extent.k);
  return Bracket(point.x, shape.i, extent.i).blend([&](int i) {
    return blend_across(*this, i, along_j, along_k);
  });
}

Vec3 Distortion::carry(const Vec3& point, Extent shape) const {
  // Solves p + u(p) = target by damped fixed-point iteration.
  constexpr int kMostIterations = 200;
  const Vec3 target = affine.inverse()(point);
  Vec3 at = target;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    Vec3 miss = at - target;
    for (const CoarseField& field : fields) miss = miss + field.at(at, shape);
    if (length(miss) < 1e-4) break;
    at = at - 0.5 * miss;
  }
  return at;
}

RowCoordinates::RowCoordinates(Extent shape, const Distortion& distortion,
                               const Affine& network_to_voxel)
    : shape_(shape), fields_(distortion.fields), to_voxel_(network_to_voxel * distortion.affine) {
  for (std::vector<float>& row : coordinates_) row.resize(shape.i);
  // Going to the world and back leaves rounding errors, which would blur a plain copy.
  const auto snap = [](Vec3& vector) {
    for (int axis = 0; axis < 3; ++axis) {
      if (std::abs(vector[axis] - std::round(vector[axis])) < 1e-9) {
        vector[axis] = std::round(vector[axis]);
      }
    }
  };
  for (Vec3& column : to_voxel_.linear.columns) snap(column);
  snap(to_voxel_.offset);
}

bool RowCoordinates::surely_misses(Extent volume, int j, int k) const {
  if (!fields_.empty()) return false;
  // The row is straight, so its ends decide. Half a voxel is left for rounding.
  const Vec3 first = to_voxel_(Vec3::of(0, j, k));
  const Vec3 last = first + (shape_.i - 1) * to_voxel_.linear.columns[0];
  for (int axis = 0; axis < 3; ++axis) {
    if (first[axis] < -1 && last[axis] < -1) return true;
    if (first[axis] > volume[axis] && last[axis] > volume[axis]) return true;
  }
  return false;
}

void RowCoordinates::move_to(int j, int k) {
  const Vec3 start = to_voxel_(Vec3::of(0, j, k));
  for (int axis = 0; axis < 3; ++axis) {
    const auto first = static_cast<float>(start[axis]);
    const auto step = static_cast<float>(to_voxel_.linear.columns[0][axis]);
    float* row = coordinates_[axis].data();
    for (int i = 0; i < shape_.i; ++i) row[i] = first + static_cast<float>(i) * step;
  }
  for (const CoarseField& field : fields_) add_field(field, j, k);
}

void RowCoordinates::add_field(const CoarseField& field, int j, int k) {
  const Bracket along_j(j, shape_.j, field.extent.j);
  const Bracket along_k(k, shape_.k, field.extent.k);
  const double voxels_apart = static_cast<double>(shape_.i) / field.extent.i;
  // The field is linear between control points, and constant beyond the outermost ones.
  Vec3 before = to_voxel_.linear * blend_across(field, 0, along_j, along_k);
  int begin = 0;
  for (int point = 0; point <= field.extent.i; ++point) {
    const Vec3 after = point == field.extent.i
                           ? before
                           : to_voxel_.linear * blend_across(field, point, along_j, along_k);
    const double position = (point + 0.5) * voxels_apart - 0.5;
    const Vec3 slope = (1 / voxels_apart) * (after - before);
    const int end = std::min(static_cast<int>(position + 1), shape_.i);
    for (int axis = 0; axis < 3; ++axis) {
      const auto at_zero = static_cast<float>(after[axis] - position * slope[axis]);
      const auto step = static_cast<float>(slope[axis]);
      float* row = coordinates_[axis].data();
      for (int i = begin; i < end; ++i) row[i] += at_zero + static_cast<float>(i) * step;
    }
    begin = end;
    before = after;
  }
}

}  // namespace voxwarp
