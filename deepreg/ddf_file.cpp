#include "deepreg/ddf_file.h"

#include <algorithm>

#include "core/error.h"
#include "data/io/volume_file.h"
#include "data/transform/field_file.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

bool is_itk_transform(const std::filesystem::path& path) {
  try {
    read_field(path);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Image read_ddf(const std::filesystem::path& path, const Grid& image_grid) {
  if (is_itk_transform(path)) {
    throw InputError(
        "{} is an ITK transform in millimetres, not a DeepReg field in voxels\n  give "
        "it with --transform",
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

Image with_zero_border(const Image& volume) {
  const Extent extent = volume.extent();
  const Grid grid{{extent.i + 2, extent.j + 2, extent.k + 2},
                  volume.grid.voxel_to_lps * Affine::translation(Vec3::all(-1))};
  Image padded = Image::filled(grid, 0, volume.channels);
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      std::copy_n(&volume.values[extent.offset(0, j, k) * volume.channels],
                  extent.i * volume.channels, &padded.at(1, j + 1, k + 1));
    }
  }
  return padded;
}

}  // namespace voxwarp
