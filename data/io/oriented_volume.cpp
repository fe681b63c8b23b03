#include "data/io/oriented_volume.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "data/io/formats/formats.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr TensorOrder kLowerTriangle{{{0, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}, {2, 2}}};
constexpr TensorOrder kDiagonalFirst{{{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}};

/// Six volumes in a row do not say whose they are, but their order does.
struct Maker {
  std::string_view name;
  TensorOrder order;
  ComponentAxes axes;
};

constexpr std::array kMakers{Maker{"FSL", kUpperTriangle, ComponentAxes::fsl},
                             Maker{"ANTs and DIPY", kLowerTriangle, ComponentAxes::voxel},
                             Maker{"MRtrix", kDiagonalFirst, ComponentAxes::ras}};

/// In the right order, a diffusion tensor's smallest determinants are positive.
const Maker& maker_of(const Image& tensors, const fs::path& path) {
  std::array<Index, kMakers.size()> plausible{};
  for (std::size_t n = 0; n < tensors.values.size(); n += 6) {
    for (std::size_t maker = 0; maker < kMakers.size(); ++maker) {
      const Matrix3 tensor = tensor_at(&tensors.values[n], kMakers[maker].order);
      const auto& [x, y, z] = tensor.columns;
      plausible[maker] += x.x > 0 && x.x * y.y > x.y * x.y && tensor.determinant() > 0 ? 1 : 0;
    }
  }
  const auto best = std::ranges::max_element(plausible);
  if (std::ranges::count_if(plausible, [&](Index count) { return 2 * count >= *best; }) > 1) {
    throw InputError(
        "the six volumes of {} are not diffusion tensors in the order of FSL, ANTs or MRtrix\n  "
        "check the file, or save it with the NIfTI intent of a symmetric matrix",
        path.string());
  }
  return kMakers[best - plausible.begin()];
}

Matrix3 axes_in_lps(ComponentAxes axes, const Grid& grid) {
  if (axes == ComponentAxes::lps) return {};
  if (axes == ComponentAxes::ras) return kRasToLps.linear;
  Matrix3 own = nearest_orthogonal(grid).voxel_to_lps.linear;
  for (Vec3& column : own.columns) column = (1 / length(column)) * column;
  if (axes == ComponentAxes::fsl && own.determinant() > 0) own.columns[0] = -1 * own.columns[0];
  return own;
}

void change_axes(Image& image, const Matrix3& turn, const TensorOrder& from,
                 const TensorOrder& to) {
  for (std::size_t n = 0; n < image.values.size(); n += image.channels) {
    float* own = &image.values[n];
    if (image.channels == 6) {
      set_tensor(own, turn * tensor_at(own, from) * turn.transposed(), to);
      continue;
    }
    const Vec3 vector = turn * Vec3{own[0], own[1], own[2]};
    for (int axis = 0; axis < 3; ++axis) own[axis] = static_cast<float>(vector[axis]);
  }
}

StoredVolume read_channels(const fs::path& path, int channels, std::string_view what) {
  StoredVolume stored = read_stored_volume(path);
  if (stored.volume.channels != channels) {
    throw InputError("{} has {} values for each voxel, and a {} has {}", path.string(),
                     stored.volume.channels, what, channels);
  }
  // A fit leaves NaN where it failed.
  for (float& value : stored.volume.values) value = std::isfinite(value) ? value : 0;
  return stored;
}

bool is_nifti(const fs::path& path) {
  const std::optional<Extension> extension = extension_of(path);
  return extension && extension->format <= Format::nifti_pair;
}

/// Without `axes`, they are the ones that ITK reads.
OrientedVolume in_lps(StoredVolume stored, std::optional<ComponentAxes> axes,
                      const TensorOrder& order) {
  change_axes(stored.volume, axes ? axes_in_lps(*axes, stored.volume.grid) : stored.vectors_to_lps,
              order, kUpperTriangle);
  return {std::move(stored.volume), axes.value_or(ComponentAxes::lps), order,
          stored.channels == Channels::symmetric_matrices ? VolumeKind::symmetric_matrices
          : stored.channels == Channels::vectors || !axes ? VolumeKind::vectors
                                                          : VolumeKind::image};
}

}  // namespace

Matrix3 tensor_at(const float* channels, const TensorOrder& order) {
  Matrix3 tensor;
  for (const auto& [row, column] : order)
    tensor.columns[row][column] = tensor.columns[column][row] = *channels++;
  return tensor;
}

void set_tensor(float* channels, const Matrix3& tensor, const TensorOrder& order) {
  for (const auto& [row, column] : order)
    *channels++ = static_cast<float>(tensor.columns[column][row]);
}

OrientedVolume read_vectors(const fs::path& path, std::optional<ComponentAxes> axes) {
  StoredVolume stored = read_channels(path, 3, "vector");
  if (!axes && is_nifti(path) && stored.channels != Channels::vectors) {
    throw InputError(
        "{} does not say which axes its three volumes lie along\n  give --axes fsl for FSL's "
        "vectors, ras for MRtrix's, voxel for DIPY's, or lps",
        path.string());
  }
  return in_lps(std::move(stored), axes, kUpperTriangle);
}

OrientedVolume read_tensors(const fs::path& path, std::optional<ComponentAxes> axes) {
  StoredVolume stored = read_channels(path, 6, "tensor");
  if (stored.channels == Channels::symmetric_matrices)
    return in_lps(std::move(stored), axes.value_or(ComponentAxes::voxel), kLowerTriangle);
  const Maker& maker = maker_of(stored.volume, path);
  if (!axes && is_nifti(path) && stored.channels != Channels::vectors) {
    axes = maker.axes;
    log_info("{} has the order of {}, so it is read with --axes {}", path.string(), maker.name,
             kComponentAxesNames[static_cast<int>(maker.axes)]);
  }
  OrientedVolume volume = in_lps(std::move(stored), axes, maker.order);
  if (is_nifti(path)) return volume;
  // Should it be written as NIfTI, then as that format defines a tensor.
  return {std::move(volume.image), ComponentAxes::voxel, kLowerTriangle,
          VolumeKind::symmetric_matrices};
}

void write_oriented(const fs::path& path, OrientedVolume volume) {
  if (!is_nifti(path)) return write_volume(path, volume.image, VolumeKind::vectors);
  change_axes(volume.image, axes_in_lps(volume.axes, volume.image.grid).transposed(),
              kUpperTriangle, volume.order);
  write_volume(path, volume.image, volume.kind);
}

}  // namespace voxwarp
