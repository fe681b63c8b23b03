#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {

Image read_field(const std::filesystem::path& path) {
  StoredVolume stored = read_stored_volume(path);
  Image& field = stored.volume;
  if (field.channels != 3) {
    throw InputError(
        "{} is not a displacement field, which has 3 values for each voxel: it has {}\n"
        "  give a field as voxwarp, ITK or ANTs write it, such as transform.nii.gz",
        path.string(), field.channels);
  }
  if (stored.channels == Channels::series) {
    throw InputError(
        "{} is not a vector image, so nothing says what its units and axes are\n"
        "  an ITK field has dimensions X, Y, Z, 1, 3 and intent 1006 or 1007; give a DeepReg "
        "field with --ddf",
        path.string());
  }
  if (const Index count = count_not_finite(field); count > 0) {
    throw InputError("{} has {} displacements that are NaN or infinite\n  compute the field again",
                     path.string(), count);
  }
  if (stored.channels == Channels::ras_vector) {
    for (std::size_t n = 0; n < field.values.size(); ++n) {
      if (n % 3 != 2) field.values[n] = -field.values[n];
    }
  }
  return std::move(field);
}

void write_field(const std::filesystem::path& path, const Image& lps_mm) {
  write_volume(path, lps_mm, VolumeKind::vectors);
}

Transform read_transform(const std::filesystem::path& path) {
  return Transform::displacement(read_field(path));
}

void write_transform(const std::filesystem::path& path, const Transform& transform,
                     const Grid& grid) {
  write_field(path, transform.as_field(grid));
}

}  // namespace voxwarp
