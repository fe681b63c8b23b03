// What a Transform holds.
#pragma once

#include <span>
#include <variant>

#include "data/transform/field_inverter.h"

namespace voxwarp {

struct Chain {
  using Step = std::variant<Affine, std::shared_ptr<const Field>, FieldInverter>;

  /// In the order that a point passes them.
  std::vector<Step> steps;

  static const Chain& of(const Transform& transform);
  static Transform holding(std::vector<Step> steps);

  /// Moves points in place. They must be neighbours, since an inverse starts each from the last.
  void carry(std::span<Vec3> row) const;
};

}  // namespace voxwarp
