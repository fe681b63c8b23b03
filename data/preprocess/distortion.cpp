#include "data/preprocess/distortion.h"

#include "data/geometry/grid.h"

namespace voxwarp {

void Distortion::bend(Extent control_points, Extent shape, const Vec3& deviation,
                      RandomStream& random) {
  const Grid network{shape, {}};
  Image added = Image::filled(resized(network, control_points), 0, 3);
  for (std::size_t n = 0; n < added.values.size(); ++n) {
    added.values[n] = static_cast<float>(deviation[static_cast<int>(n % 3)] * random.normal());
  }
  if (field && field->extent() != control_points) {
    field = resample(*field, {}, network);
    added = resample(added, {}, network);
  }
  for (std::size_t n = 0; field && n < added.values.size(); ++n)
    added.values[n] += field->values[n];
  field = std::move(added);
}

Transform Distortion::transform() const {
  const Transform bent = field ? Transform::displacement(*field, Beyond::nearest) : Transform();
  return bent.then(Transform(affine));
}

}  // namespace voxwarp
