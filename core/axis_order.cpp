#include "core/axis_order.h"

#include "core/error.h"
#include "core/kernel.h"

namespace voxwarp {
namespace {

enum class Channels { first, last };
enum class Direction { outwards, inwards };

std::vector<float> reorder(std::span<const float> values, const Shape& shape, Channels channels,
                           Direction direction) {
  expect(std::ssize(values) == shape.elements(), "reorder: {} values for the shape {}",
         values.size(), to_string(shape));
  std::vector<float> result(values.size());
  for (Index inner = 0; inner < shape.elements(); ++inner) {
    const Site at = Site::of(shape, inner);
    const Index voxel = (Index{at.i} * shape.extent.j + at.j) * shape.extent.k + at.k;
    const Index outer = at.n * shape.sample_elements() + (channels == Channels::first
                                                              ? at.c * shape.extent.voxels() + voxel
                                                              : voxel * shape.channels + at.c);
    if (direction == Direction::outwards) {
      result[outer] = values[inner];
    } else {
      result[inner] = values[outer];
    }
  }
  return result;
}

}  // namespace

std::vector<float> to_channels_first(std::span<const float> values, const Shape& shape) {
  return reorder(values, shape, Channels::first, Direction::outwards);
}

std::vector<float> from_channels_first(std::span<const float> values, const Shape& shape) {
  return reorder(values, shape, Channels::first, Direction::inwards);
}

std::vector<float> to_k_fastest(std::span<const float> values, const Shape& shape) {
  return reorder(values, shape, Channels::last, Direction::outwards);
}

std::vector<float> from_k_fastest(std::span<const float> values, const Shape& shape) {
  return reorder(values, shape, Channels::last, Direction::inwards);
}

}  // namespace voxwarp
