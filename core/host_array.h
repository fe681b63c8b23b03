#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/shape.h"

namespace voxwarp {

/// A row-major array on the host with its axes in PyTorch's order, [N, C, I, J, K] for volumes and
/// convolution weights: the form in which tensors leave and enter the program.
struct HostArray {
  std::vector<std::int64_t> dims;
  std::vector<float> values;

  bool operator==(const HostArray&) const = default;
};

using NamedArrays = std::map<std::string, HostArray>;

/// [N][C][i][j][k], or [N][i][j][k][C] as a dense layer's inputs are. A tensor has [N][k][j][i][C].
enum class HostOrder { channels_first, channels_last };
enum class Towards { host, tensor };

std::vector<float> reordered(std::span<const float> values, const Shape& shape, HostOrder order,
                             Towards towards);

}  // namespace voxwarp
