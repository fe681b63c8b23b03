#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace voxwarp {

/// A row-major array on the host with its axes in PyTorch's order, [N, C, I, J, K] for volumes and
/// convolution weights: the form in which tensors leave and enter the program.
struct HostArray {
  std::vector<std::int64_t> dims;
  std::vector<float> values;

  bool operator==(const HostArray&) const = default;
};

using NamedArrays = std::map<std::string, HostArray>;

}  // namespace voxwarp
