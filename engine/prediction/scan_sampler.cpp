#include "engine/prediction/scan_sampler.h"

#include <algorithm>

namespace voxwarp {
namespace {

Image as_label_map(const Image& label) {
  Image map = Image::filled(label.grid);
  auto masks = label.values.begin();
  for (float& id : map.values) {
    const auto highest = std::max_element(masks, masks + label.channels);
    id = std::round(*highest);
    if (label.channels > 1 && id > 0) id = static_cast<float>(highest - masks + 1);
    masks += label.channels;
  }
  return map;
}

}  // namespace

Affine starting_alignment(const PairPlacement& placement) {
  return resized(placement.moving, placement.fixed.extent).voxel_to_lps *
         placement.fixed.lps_to_voxel();
}

Stages sample_images(const RegisteredScans& scans, const Grid& grid, float outside) {
  const Image& moving = scans.moving.image;
  Stages images{resample(scans.fixed.image, {}, grid),
                resample(moving, Transform(scans.start_lps), grid, {.fill = outside})};
  if (scans.field != nullptr) {
    images.after = resample(moving, *scans.field, grid, {.fill = outside});
  }
  return images;
}

Stages sample_labels(const RegisteredScans& scans, const Grid& grid) {
  constexpr ResampleOptions kNearest{Interpolation::nearest};
  Stages labels;
  if (scans.fixed.label)
    labels.fixed = as_label_map(resample(*scans.fixed.label, {}, grid, kNearest));
  if (!scans.moving.label) return labels;
  const Image& moving = *scans.moving.label;
  labels.before = as_label_map(resample(moving, Transform(scans.start_lps), grid, kNearest));
  if (scans.field != nullptr) {
    labels.after = as_label_map(resample(moving, *scans.field, grid, kNearest));
  } else if (scans.predicted_label != nullptr) {
    labels.after = as_label_map(resample(*scans.predicted_label, {}, grid, kNearest));
  }
  return labels;
}

Grid coarsened(const Grid& grid, int most) {
  const Extent extent = grid.extent;
  return resized(grid,
                 {std::min(extent.i, most), std::min(extent.j, most), std::min(extent.k, most)});
}

}  // namespace voxwarp
