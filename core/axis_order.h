// Converts between the tensor layout and PyTorch's, in which arrays leave and enter the program.
#pragma once

#include <span>
#include <vector>

#include "core/shape.h"

namespace voxwarp {

/// [N][k][j][i][C] to [N][C][i][j][k].
std::vector<float> to_channels_first(std::span<const float> values, const Shape& shape);
std::vector<float> from_channels_first(std::span<const float> values, const Shape& shape);

/// Between [N][k][j][i][C] and [N][i][j][k][C], the order of a dense layer's inputs.
std::vector<float> to_k_fastest(std::span<const float> values, const Shape& shape);
std::vector<float> from_k_fastest(std::span<const float> values, const Shape& shape);

}  // namespace voxwarp
