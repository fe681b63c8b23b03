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

/// FSL's own rule for a field that is not marked: whichever reading leaves displacements with the
/// smaller standard deviations, summed over the three components.
bool holds_positions(const Image& field, const Matrix3& to_lps) {
  const Extent extent = field.extent();
  const auto spread = [&](double share_of_place) {
    Vec3 sum;
    Vec3 squares;
    for (Index n = 0; n < extent.voxels(); ++n) {
      const Vec3 voxel =
          Vec3::of(static_cast<int>(n % extent.i), static_cast<int>(n / extent.i % extent.j),
                   static_cast<int>(n / extent.stride(2)));
      const Vec3 u = to_lps * kernels::vector_at(field.values.data(), n) -
                     share_of_place * field.grid.voxel_to_lps(voxel);
      sum = sum + u;
      squares = squares + Matrix3::diagonal(u) * u;
    }
    const auto count = static_cast<double>(extent.voxels());
    double total = 0;
    for (int axis = 0; axis < 3; ++axis)
      total += std::sqrt(std::max(squares[axis] - sum[axis] * sum[axis] / count, 0.0));
    return total;
  };
  return spread(1) < spread(0);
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
  if (channels == Channels::vectors) return Convention::itk;
  if (channels == Channels::fsl_field) return Convention::fsl_relative;
  // SPM's positions are laid out as NiftyReg's.
  if (channels != Channels::series) return Convention::niftyreg;
  if (!from) {
    throw InputError(
        "{} is not a vector image, so nothing says what its units and axes are\n"
        "  name the tool that wrote it with --from itk, fsl or niftyreg; apply a DeepReg field "
        "with voxwarp warp --ddf",
        path.string());
  }
  if (from == Convention::lta)
    throw InputError(
        "{} is a field, and --from lta is for a matrix\n  give --from itk, fsl or niftyreg",
        path.string());
  return *from;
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
  Matrix3 to_lps = convention == Convention::niftyreg ? kRasToLps.linear : stored.vectors_to_lps;
  if (is_fsl(convention)) {
    field.grid.voxel_to_lps = fsl_to_lps(grid).inverse() * grid.voxel_to_lps;
    to_lps = {};
  }
  const bool may_be_either = stored.channels == Channels::series &&
                             (convention == Convention::fsl || convention == Convention::niftyreg);
  const bool are_positions = may_be_either ? holds_positions(field, to_lps)
                                           : convention == Convention::fsl_absolute ||
                                                 stored.channels == Channels::niftyreg_positions ||
                                                 stored.channels == Channels::spm_positions;
  if (are_positions || to_lps != Matrix3{}) {
    change_vectors(field, [&](const Vec3& vector, const Vec3& place) {
      return to_lps * vector - (are_positions ? place : Vec3{});
    });
  }
  return {{Transform::displacement(std::move(field)), grid, axes}, convention};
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
    return to_moving(place + vector) - (to == Convention::fsl_absolute ? Vec3{} : to_fixed(place));
  });
  write_volume(path, lps_mm,
               to == Convention::fsl_absolute ? VolumeKind::image : VolumeKind::fsl_field);
}

}  // namespace voxwarp
