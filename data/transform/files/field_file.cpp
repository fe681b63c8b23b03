#include <algorithm>

#include "core/error.h"
#include "core/ops/resample_kernel.h"
#include "data/transform/files/conventions.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// Replaces each vector u by change(u, the place of its voxel).
template <class Change>
void change_vectors(Image& field, const Change& change) {
  for_each_row(field.extent(), [&](int j, int k) {
    for (int i = 0; i < field.extent().i; ++i) {
      const Index voxel = field.extent().offset(i, j, k);
      kernels::set_vector(field.values.data(), voxel,
                          change(kernels::vector_at(field.values.data(), voxel),
                                 field.grid.voxel_to_lps(Vec3::of(i, j, k))));
    }
  });
}

/// With zeros for those that it lacks.
Image with_channels(const Image& field, int channels) {
  Image result = Image::filled(field.grid, 0, channels);
  for (Index voxel = 0; voxel < field.extent().voxels(); ++voxel) {
    std::copy_n(&field.values[voxel * field.channels], std::min(channels, field.channels),
                &result.values[voxel * channels]);
  }
  return result;
}

/// FSL marks neither kind, and itself tells them apart by which reading varies less.
bool holds_positions(const Image& field) {
  const Extent extent = field.extent();
  const Index last = extent.voxels() - 1;
  const Vec3 change =
      kernels::vector_at(field.values.data(), last) - kernels::vector_at(field.values.data(), 0);
  const Vec3 diagonal = field.grid.voxel_to_lps.linear * (Vec3::of(extent) - Vec3::all(1));
  return length(change - diagonal) < 0.5 * length(change);
}

Convention convention_of(const fs::path& path, const StoredVolume& stored,
                         std::optional<Convention> from) {
  const Channels channels = stored.channels;
  if (channels == Channels::coefficients) {
    throw InputError(
        "{} holds the coefficients of a spline or a velocity, and no displacements\n  make those "
        "with FSL's fnirtfileutils --withaff, or NiftyReg's reg_transform -disp",
        path.string());
  }
  if (from == Convention::lta)
    throw InputError("{} is a field, and an LTA is a matrix", path.string());
  if (channels == Channels::series && !from) {
    throw InputError(
        "{} is not a vector image, so nothing says what its units and axes are\n"
        "  say whose it is with --from itk, fsl or niftyreg; give a DeepReg field with --ddf",
        path.string());
  }
  if (channels == Channels::series || channels == Channels::vectors)
    return from.value_or(Convention::itk);
  const Convention own = channels == Channels::fsl_field ? Convention::fsl : Convention::niftyreg;
  expect_convention(path, own, from);
  return own;
}

}  // namespace

FileStep read_field_step(const fs::path& path, std::optional<Convention> from) {
  StoredVolume stored = read_stored_volume(path);
  Image& field = stored.volume;
  const int axes = field.channels == 2 && field.grid.file_axes == 2 ? 2 : 3;
  if (axes == 2) field = with_channels(field, 3);
  if (field.channels != 3) {
    throw InputError(
        "{} is not a displacement field, which has 3 values for each voxel: it has {}\n"
        "  give a field as voxwarp, ITK or ANTs write it, such as transform.nii.gz",
        path.string(), field.channels);
  }
  const Convention convention = convention_of(path, stored, from);
  if (const Index count = count_not_finite(field); count > 0) {
    throw InputError("{} has {} displacements that are NaN or infinite\n  compute the field again",
                     path.string(), count);
  }
  const Grid grid = field.grid;
  bool are_positions = stored.channels == Channels::niftyreg_positions;
  Matrix3 to_lps = convention == Convention::niftyreg ? kRasToLps.linear : stored.vectors_to_lps;
  if (convention == Convention::fsl) {
    field.grid.voxel_to_lps = fsl_to_lps(grid).inverse() * grid.voxel_to_lps;
    are_positions = holds_positions(field);
    to_lps = {};
  }
  if (are_positions || to_lps != Matrix3{}) {
    change_vectors(field, [&](const Vec3& vector, const Vec3& place) {
      return to_lps * vector - (are_positions ? place : Vec3{});
    });
  }
  return {{Transform::displacement(std::move(field)), grid, axes}, convention == Convention::fsl};
}

void write_field(const fs::path& path, const Image& lps_mm) {
  if (lps_mm.grid.file_axes == 2)
    return write_volume(path, with_channels(lps_mm, 2), VolumeKind::vectors);
  write_volume(path, lps_mm, VolumeKind::vectors);
}

void write_field(const fs::path& path, Image lps_mm, Convention to,
                 const std::optional<Grid>& moving) {
  if (to == Convention::itk) return write_field(path, lps_mm);
  if (extension_of(path).value().format != Format::nifti)
    throw InputError("FSL and NiftyReg cannot read {}\n  end the name with .nii.gz", path.string());
  if (to == Convention::niftyreg) {
    change_vectors(lps_mm, [](const Vec3& vector, const Vec3&) { return kRasToLps(vector); });
    return write_volume(path, lps_mm, VolumeKind::niftyreg_displacements);
  }
  const Affine to_fixed = fsl_to_lps(lps_mm.grid).inverse();
  const Affine to_moving = fsl_to_lps(moving.value()).inverse();
  change_vectors(lps_mm, [&](const Vec3& vector, const Vec3& place) {
    return to_moving(place + vector) - to_fixed(place);
  });
  write_volume(path, lps_mm, VolumeKind::fsl_field);
}

}  // namespace voxwarp
