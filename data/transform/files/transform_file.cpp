#include "data/transform/files/transform_file.h"

#include "core/error.h"
#include "data/transform/files/conventions.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

bool is_hdf5(const fs::path& path) {
  const std::optional<Extension> extension = extension_of(path);
  return extension && extension->format == Format::hdf5;
}

const Grid& needed(const std::optional<Grid>& grid, const fs::path& path, std::string_view flag) {
  if (grid) return *grid;
  throw InputError("{} needs the {} scan's grid\n  give that scan with {}", path.string(),
                   flag == "--moving" ? "moving" : "fixed", flag);
}

}  // namespace

Affine fsl_to_lps(const Grid& grid) {
  const Vec3 mm = grid.spacing_mm();
  const bool is_flipped = grid.voxel_to_lps.linear.determinant() > 0;
  return grid.voxel_to_lps *
         Affine{Matrix3::diagonal({(is_flipped ? -1 : 1) / mm.x, 1 / mm.y, 1 / mm.z}),
                {is_flipped ? grid.extent.i - 1.0 : 0.0, 0, 0}};
}

void expect_convention(const fs::path& path, Convention own, std::optional<Convention> from) {
  if (from.value_or(own) == own) return;
  throw InputError("{} says that it follows the convention {}, and not {}\n  leave out --from",
                   path.string(), kConventionNames[static_cast<int>(own)],
                   kConventionNames[static_cast<int>(from.value_or(own))]);
}

Transform onto_slice(const Transform& transform, const Grid& fixed, const Grid& moving) {
  if (fixed.file_axes != 2 || moving.extent.k != 1) return transform;
  const double rise = moving.centre_lps().z - transform(fixed.centre_lps()).z;
  return rise == 0 ? transform : transform.then(Transform(Affine::translation({0, 0, rise})));
}

bool names_field(const fs::path& path) { return extension_of(path) && !is_hdf5(path); }

StoredTransform read_transforms(const std::vector<fs::path>& paths, std::optional<Convention> from,
                                const PairGrids& grids) {
  std::vector<FileStep> steps;
  steps.reserve(paths.size());
  for (const fs::path& path : paths)
    steps.push_back(names_field(path) ? read_field_step(path, from) : read_matrix_step(path, from));
  StoredTransform chain{{}, steps.at(0).stored.grid, 2};
  const auto append = [&](const Transform& next) { chain.transform = chain.transform.then(next); };
  for (std::size_t n = 0; n < steps.size(); ++n) {
    const auto& [own, is_fsl] = steps[n];
    const bool is_last = n + 1 == steps.size();
    // Between two of FSL's files, the space of the scan in the middle cancels.
    const bool follows_fsl = n > 0 && steps[n - 1].is_fsl;
    if (follows_fsl && !is_fsl) {
      throw InputError(
          "{} is FSL's, and the scan that it leads to is not known\n  convert it first, with "
          "voxwarp transform --moving",
          paths[n - 1].string());
    }
    if (is_fsl && !follows_fsl) {
      const Grid& fixed = own.grid ? *own.grid : needed(grids.fixed, paths[n], "--reference");
      append(Transform(fsl_to_lps(fixed).inverse()));
    }
    append(own.transform);
    if (is_fsl && is_last)
      append(Transform(fsl_to_lps(needed(grids.moving, paths[n], "--moving"))));
    chain.axes = std::max(chain.axes, own.axes);
  }
  return chain;
}

void write_transform(const fs::path& path, const Transform& transform, Convention to,
                     const PairGrids& grids, int axes) {
  const std::optional<Affine> map = transform.as_affine();
  if (to == Convention::fsl) {
    needed(grids.fixed, path, "--reference");
    needed(grids.moving, path, "--moving");
  }
  if (map && !names_field(path)) return write_matrix(path, *map, to, grids, axes);
  if (to == Convention::lta || !(names_field(path) || (is_hdf5(path) && to == Convention::itk))) {
    throw InputError(
        "{}: {}\n  write a field as .nii.gz, for itk, fsl or niftyreg", path.string(),
        map ? "an LTA is a matrix" : "the transform holds a field, and so is no matrix");
  }
  Image field = transform.as_field(needed(grids.fixed, path, "--reference"));
  if (is_hdf5(path)) return write_itk_hdf5(path, to_itk(field));
  write_field(path, std::move(field), to, grids.moving);
}

Image read_field(const fs::path& path) {
  const StoredTransform stored = read_transforms({path});
  if (!stored.grid) throw InputError("{} is a matrix, where a field is expected", path.string());
  const Image* dense = dense_field_of(stored.transform);
  return dense != nullptr ? *dense : stored.transform.as_field(*stored.grid);
}

Transform read_transform(const fs::path& path) { return read_transforms({path}).transform; }

void write_transform(const fs::path& path, const Affine& map) {
  write_transform(path, Transform(map), Convention::itk, {});
}

void write_transform(const fs::path& path, const Transform& transform, const Grid& grid) {
  write_transform(path, transform, Convention::itk, {grid}, grid.file_axes);
}

}  // namespace voxwarp
