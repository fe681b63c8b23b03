#include "core/host_array.h"

#include "core/error.h"
#include "core/kernel.h"

namespace voxwarp {

std::vector<float> reordered(std::span<const float> values, const Shape& shape, HostOrder order,
                             Towards towards) {
  expect(std::ssize(values) == shape.elements(), "reordered: {} values for the shape {}",
         values.size(), to_string(shape));
  std::vector<float> result(values.size());
  for (Index inner = 0; inner < shape.elements(); ++inner) {
    const Site at = Site::of(shape, inner);
    const Index voxel = (Index{at.i} * shape.extent.j + at.j) * shape.extent.k + at.k;
    const Index within = order == HostOrder::channels_first ? at.c * shape.extent.voxels() + voxel
                                                            : voxel * shape.channels + at.c;
    const Index outer = at.n * shape.sample_elements() + within;
    result[towards == Towards::host ? outer : inner] =
        values[towards == Towards::host ? inner : outer];
  }
  return result;
}

}  // namespace voxwarp
