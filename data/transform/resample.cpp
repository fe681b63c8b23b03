#include "data/transform/resample.h"

#include "data/transform/interpolation.h"

namespace voxwarp {
namespace {

// `source_voxel(voxel, offset)` says where in `source` each voxel of `grid` looks.
template <class Map>
Image gather(const Image& source, const Grid& grid, Interpolation interpolation, float outside,
             const Map& source_voxel) {
  const int channels = source.channels;
  const float* const values = source.values.data();
  Image result = Image::filled(grid, outside, channels);
  for_each_voxel(grid.extent, [&](const Vec3& voxel, Index offset) {
    const Vec3 at = source_voxel(voxel, offset);
    if (!source.grid.contains_voxel(at)) return;
    float* const out = &result.values[offset * channels];
    if (interpolation == Interpolation::nearest) {
      const float* const nearest = values + nearest_offset(source.extent(), at) * channels;
      for (int c = 0; c < channels; ++c) out[c] = nearest[c];
    } else {
      const Cell cell(source.extent(), channels, at);
      for (int c = 0; c < channels; ++c) out[c] = cell.interpolate(values + c);
    }
  });
  return result;
}

}  // namespace

Image warp_volume(const Image& moving, const DisplacementField& field, Interpolation interpolation,
                  float outside) {
  const Affine lps_to_moving = moving.grid.lps_to_voxel();
  const Affine fixed_to_moving = lps_to_moving * field.grid().voxel_to_lps;
  const float* const displacements = field.lps_mm.values.data();
  return gather(moving, field.grid(), interpolation, outside, [=](const Vec3& voxel, Index offset) {
    return fixed_to_moving(voxel) + lps_to_moving.linear * vector_at(displacements, offset);
  });
}

Image resample(const Image& volume, const Grid& grid, Interpolation interpolation,
               const Affine& grid_to_volume_lps, float outside) {
  const Affine to_volume = volume.grid.lps_to_voxel() * grid_to_volume_lps * grid.voxel_to_lps;
  return gather(volume, grid, interpolation, outside,
                [=](const Vec3& voxel, Index) { return to_volume(voxel); });
}

}  // namespace voxwarp
