// Files of vectors and of diffusion tensors, whose components each tool keeps along its own axes
// and in its own order. docs/files.md lists them.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "data/io/volume_file.h"

namespace voxwarp {

/// What the components lie along. `fsl` is the voxel axes, with the first one reversed if they are
/// right-handed.
enum class ComponentAxes { lps, ras, voxel, fsl };
inline const std::vector<std::string_view> kComponentAxesNames = {"lps", "ras", "voxel", "fsl"};

/// For each of a tensor's six channels, its row and its column.
using TensorOrder = std::array<std::array<int, 2>, 6>;

/// ITK's and FSL's.
inline constexpr TensorOrder kUpperTriangle{{{0, 0}, {0, 1}, {0, 2}, {1, 1}, {1, 2}, {2, 2}}};

Matrix3 tensor_at(const float* channels, const TensorOrder& order = kUpperTriangle);
void set_tensor(float* channels, const Matrix3& tensor, const TensorOrder& order = kUpperTriangle);

struct OrientedVolume {
  /// In LPS: a vector's three channels, or a tensor's upper triangle.
  Image image;
  // How its file had them.
  ComponentAxes axes = ComponentAxes::lps;
  TensorOrder order = kUpperTriangle;
  VolumeKind kind = VolumeKind::vectors;
};

/// `axes` overrules what the file implies, and is needed if it implies nothing.
OrientedVolume read_vectors(const std::filesystem::path& path, std::optional<ComponentAxes> axes);
OrientedVolume read_tensors(const std::filesystem::path& path, std::optional<ComponentAxes> axes);

/// As NIfTI in the convention that it came in, and in other formats as ITK has it.
void write_oriented(const std::filesystem::path& path, OrientedVolume volume);

}  // namespace voxwarp
