#include "data/transform/files/transform_file.h"

#include <algorithm>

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

/// A flag that no file has a use for shows that the user takes one for what it is not.
void expect_use_for(Convention from, const std::vector<FileStep>& steps, const fs::path& first) {
  const auto agrees = [&](const FileStep& step) {
    return step.convention == from || (from == Convention::fsl && is_fsl(step.convention));
  };
  if (std::ranges::any_of(steps, agrees)) return;
  throw InputError("{} states its own format, which is not {}\n  leave out --from", first.string(),
                   kConventionNames[static_cast<int>(from)]);
}

const Grid& needed(const std::optional<Grid>& grid, const fs::path& path, std::string_view flag) {
  if (grid) return *grid;
  throw InputError("{} needs the {} scan's grid\n  give that scan with {}", path.string(),
                   flag == "--moving" ? "moving" : "fixed",
                   flag == "--moving" ? "--moving, or to voxwarp warp with --image" : flag);
}

}  // namespace

Affine fsl_to_lps(const Grid& grid) {
  const Vec3 mm = Matrix3::diagonal(grid.pixdim_ratio) * grid.spacing_mm();
  const bool is_flipped = grid.voxel_to_lps.linear.determinant() > 0;
  return grid.voxel_to_lps *
         Affine{Matrix3::diagonal({(is_flipped ? -1 : 1) / mm.x, 1 / mm.y, 1 / mm.z}),
                {is_flipped ? grid.extent.i - 1.0 : 0.0, 0, 0}};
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
  if (from) expect_use_for(*from, steps, paths[0]);
  const auto append = [&](const Transform& next) { chain.transform = chain.transform.then(next); };
  for (std::size_t n = 0; n < steps.size(); ++n) {
    const StoredTransform& own = steps[n].stored;
    const bool is_fsls = is_fsl(steps[n].convention);
    const bool is_last = n + 1 == steps.size();
    // Between two of FSL's files, the space of the scan in the middle cancels.
    const bool follows_fsl = n > 0 && is_fsl(steps[n - 1].convention);
    if (follows_fsl && !is_fsls) {
      throw InputError(
          "{} is in FSL's coordinates, so another tool's transform cannot follow it\n  convert it "
          "first: voxwarp transform FILE --from fsl --reference FIXED --moving MOVING --out NEW",
          paths[n - 1].string());
    }
    if (is_fsls && !follows_fsl) {
      const Grid& fixed = own.grid ? *own.grid : needed(grids.fixed, paths[n], "--reference");
      append(Transform(fsl_to_lps(fixed).inverse()));
    }
    append(own.transform);
    if (is_fsls && is_last)
      append(Transform(fsl_to_lps(needed(grids.moving, paths[n], "--moving"))));
    chain.axes = std::max(chain.axes, own.axes);
  }
  return chain;
}

void write_transform(const fs::path& path, const Transform& transform, Convention to,
                     const PairGrids& grids, int axes) {
  const std::optional<Affine> map = transform.as_affine();
  if (is_fsl(to)) {
    needed(grids.fixed, path, "--reference");
    needed(grids.moving, path, "--moving");
  }
  if (map && !names_field(path)) return write_matrix(path, *map, to, grids, axes);
  if (to == Convention::lta || !(names_field(path) || (is_hdf5(path) && to == Convention::itk))) {
    throw InputError("{}: {}\n  write a field as .nii.gz, for itk, fsl or niftyreg", path.string(),
                     map ? "an LTA can hold only a matrix"
                         : "the transform is not linear, so it cannot be written as a matrix");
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
