#include "voxwarp/transform.h"

#include <algorithm>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/ops/warp.h"
#include "data/transform/chain.h"
#include "data/transform/grid_transform.h"
#include "data/volume.h"

namespace voxwarp {
namespace {

using SharedField = std::shared_ptr<const Field>;

void check_field(const Image& field) {
  check_image(field, "the field");
  if (field.channels != 3)
    throw InputError("the field has {} channels\n  expected 3", field.channels);
}

/// Changes the units or the axes of every vector.
Image multiplied(const Matrix3& matrix, Image field) {
  check_field(field);
  float* values = field.values.data();
  for (Index voxel = 0; voxel < field.extent().voxels(); ++voxel) {
    kernels::set_vector(values, voxel, matrix * kernels::vector_at(values, voxel));
  }
  return field;
}

Transform holding(Field field) {
  return Chain::holding({std::make_shared<const Field>(std::move(field))});
}

Chain::Step inverse_of(const Chain::Step& step) {
  if (const auto* inverter = std::get_if<FieldInverter>(&step)) return inverter->field();
  if (const auto* map = std::get_if<Affine>(&step)) {
    // Rounding seldom leaves the determinant of a singular map at exactly zero.
    const auto& [a, b, c] = map->linear.columns;
    if (!(std::abs(map->linear.determinant()) > 1e-12 * length(a) * length(b) * length(c))) {
      throw InputError("a linear map whose determinant is {} has no inverse",
                       map->linear.determinant());
    }
    return map->inverse();
  }
  const auto& field = std::get<SharedField>(step);
  if (!field->velocity) return FieldInverter(field, std::nullopt);
  // The flow of the negation misses the inverse by the error of the integration.
  const Matrix3 negation = Matrix3::diagonal(Vec3::all(-1));
  return FieldInverter(field,
                       velocity_on(multiplied(negation, *field->velocity), field->squarings));
}

void carry_through(const Chain::Step& step, std::span<Vec3> row) {
  if (const auto* inverter = std::get_if<FieldInverter>(&step)) return inverter->carry(row);
  if (const auto* map = std::get_if<Affine>(&step)) {
    for (Vec3& point : row) point = (*map)(point);
    return;
  }
  const Field& field = *std::get<SharedField>(step);
  kernels::FieldLink displacement = field.link();
  displacement.map = {Matrix3::diagonal({}), {}};
  for (Vec3& point : row) point = point + displacement(field.lps_to_voxel(point));
}

Matrix3 jacobian_of(const Chain::Step& step, const Vec3& point) {
  if (const auto* inverter = std::get_if<FieldInverter>(&step)) return inverter->jacobian(point);
  if (const auto* map = std::get_if<Affine>(&step)) return map->linear;
  const Field& field = *std::get<SharedField>(step);
  const Vec3 voxel = field.lps_to_voxel(point);
  if (field.beyond == Beyond::zero && !field.lps_mm.grid.contains_voxel(voxel)) return {};
  Matrix3 derivative = field.with_slopes(voxel).second * field.lps_to_voxel.linear;
  for (int axis = 0; axis < 3; ++axis) derivative.columns[axis][axis] += 1;
  return derivative;
}

}  // namespace

const Chain& Chain::of(const Transform& transform) {
  static const Chain identity;
  return transform.chain_ ? *transform.chain_ : identity;
}

Transform Chain::holding(std::vector<Step> steps) {
  Transform transform;
  transform.chain_ = std::make_shared<const Chain>(Chain{std::move(steps)});
  return transform;
}

void Chain::carry(std::span<Vec3> row) const {
  for (const Step& step : steps) carry_through(step, row);
}

Transform::Transform(const Affine& map) : Transform(Chain::holding({map})) {}

Transform Transform::displacement(Image lps_mm, Beyond beyond) {
  check_field(lps_mm);
  return holding({std::move(lps_mm), beyond});
}

Transform Transform::velocity(Image lps_mm, int squarings) {
  const Matrix3 to_voxels = lps_mm.grid.lps_to_voxel().linear;
  return velocity_on(multiplied(to_voxels, std::move(lps_mm)), squarings);
}

Transform Transform::then(const Transform& next) const {
  std::vector<Chain::Step> steps = Chain::of(*this).steps;
  std::ranges::copy(Chain::of(next).steps, std::back_inserter(steps));
  return Chain::holding(std::move(steps));
}

Transform Transform::inverse() const {
  const std::vector<Chain::Step>& forward = Chain::of(*this).steps;
  std::vector<Chain::Step> steps;
  std::transform(forward.rbegin(), forward.rend(), std::back_inserter(steps), inverse_of);
  return Chain::holding(std::move(steps));
}

Vec3 Transform::operator()(const Vec3& point) const {
  Vec3 moved = point;
  Chain::of(*this).carry({&moved, 1});
  return moved;
}

Points Transform::operator()(const Points& points) const {
  Points moved = points;
  for (Vec3& point : moved) point = (*this)(point);
  return moved;
}

Matrix3 Transform::jacobian(const Vec3& point) const {
  Vec3 at = point;
  Matrix3 derivative;
  for (const Chain::Step& step : Chain::of(*this).steps) {
    derivative = jacobian_of(step, at) * derivative;
    carry_through(step, {&at, 1});
  }
  return derivative;
}

std::optional<Affine> Transform::as_affine() const {
  Affine whole;
  for (const Chain::Step& step : Chain::of(*this).steps) {
    if (!std::holds_alternative<Affine>(step)) return std::nullopt;
    whole = std::get<Affine>(step) * whole;
  }
  return whole;
}

Image in_millimetres(Image voxels) {
  const Matrix3 axes = voxels.grid.voxel_to_lps.linear;
  return multiplied(axes, std::move(voxels));
}

Transform displacement_between(Image voxels, const Grid& moving) {
  const Grid fixed = voxels.grid;
  return Transform::displacement(in_millimetres(std::move(voxels)), Beyond::nearest)
      .then(Transform(moving.voxel_to_lps * fixed.lps_to_voxel()));
}

Transform velocity_on(Image voxels, int squarings) {
  constexpr int kMostSquarings = 30;
  if (squarings < 0 || squarings > kMostSquarings) {
    throw InputError("a velocity has {} squarings\n  expected 0 to {}", squarings, kMostSquarings);
  }
  check_field(voxels);
  const auto device = open_cpu({.threads = cpu::thread_count()});
  const Tensor velocity = Tensor::from_host(*device, {1, voxels.extent(), 3}, voxels.values);
  Image flow = multiplied(voxels.grid.voxel_to_lps.linear,
                          {voxels.grid, 3, integrate(velocity, squarings).to_host()});
  return holding({std::move(flow), Beyond::nearest, std::move(voxels), squarings});
}

Affine leading_map(const Transform& transform) {
  Affine whole;
  for (const Chain::Step& step : Chain::of(transform).steps) {
    if (!std::holds_alternative<Affine>(step)) break;
    whole = std::get<Affine>(step) * whole;
  }
  return whole;
}

double linear_volume_ratio(const Transform& transform) {
  double ratio = 1;
  for (const Chain::Step& step : Chain::of(transform).steps) {
    if (const auto* map = std::get_if<Affine>(&step)) ratio *= map->linear.determinant();
  }
  return ratio;
}

const Image* dense_field_of(const Transform& transform) {
  const std::vector<Chain::Step>& steps = Chain::of(transform).steps;
  const auto* field = steps.size() == 1 ? std::get_if<SharedField>(steps.data()) : nullptr;
  return field != nullptr && !(*field)->velocity ? &(*field)->lps_mm : nullptr;
}

}  // namespace voxwarp
