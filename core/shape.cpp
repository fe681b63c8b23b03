#include "core/shape.h"

#include <fmt/core.h>

namespace voxwarp {

std::string to_string(const Extent& extent) {
  return fmt::format("{}x{}x{}", extent.i, extent.j, extent.k);
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}, {}, {}, {}, {}]", shape.batch, shape.channels, shape.extent.i,
                     shape.extent.j, shape.extent.k);
}

}  // namespace voxwarp
