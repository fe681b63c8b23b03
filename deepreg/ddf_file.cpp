#include "deepreg/ddf_file.h"

#include "core/error.h"
#include "data/io/formats/formats.h"

#include "data/transform/grid_transform.h"

namespace voxwarp {

Image read_ddf(const std::filesystem::path& path, const Grid& image_grid) {
  if (read_stored_volume(path).channels != Channels::series) {
    throw InputError(
        "{} is a field of ITK's, FSL's or NiftyReg's in millimetres, not a DeepReg field in "
        "voxels\n"
        "  give it with --transform",
        path.string());
  }
  Image ddf = read_volume(path);
  if (ddf.channels != 3) {
    throw InputError("{} has {} values for each voxel\n  a DeepReg field is 4D, with 3",
                     path.string(), ddf.channels);
  }
  if (same_grid(ddf.grid, {ddf.extent(), kRasToLps})) {
    ddf.grid.voxel_to_lps = image_grid.voxel_to_lps;
  }
  return ddf;
}

Image ddf_to_field(const Image& ddf, const Grid& image_grid) {
  return displacement_between(ddf, image_grid).as_field(ddf.grid);
}

Image with_border(const Image& volume, float fill) {
  const Extent extent = volume.extent();
  const Grid grid{{extent.i + 2, extent.j + 2, extent.k + 2},
                  volume.grid.voxel_to_lps * Affine::translation(Vec3::all(-1))};
  return resample(volume, {}, grid, {Interpolation::nearest, fill});
}

}  // namespace voxwarp
