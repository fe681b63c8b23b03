#include "report/pictures/slice_views.h"

#include <algorithm>
#include <cmath>

#include "voxwarp/transform.h"

namespace voxwarp {

ShownImage::ShownImage(Image image) : image_(std::move(image)), range_(display_range(image_)) {}

Picture ShownImage::slice(int k) const { return draw(image_, k); }

Picture ShownImage::warped_slice(const Image& start, const Image& end, double share, int k) const {
  const Extent extent = end.grid.extent;
  const Grid plane{{extent.i, extent.j, 1},
                   end.grid.voxel_to_lps * Affine::translation(Vec3::of(0, 0, k))};
  Image field = Image::filled(plane, 0, 3);
  Index source = 3 * extent.offset(0, 0, k);
  for (float& value : field.values) {
    value = std::lerp(start.values[source], end.values[source], static_cast<float>(share));
    ++source;
  }
  return draw(
      resample(image_, Transform::displacement(std::move(field)), plane, {.fill = range_.low}), 0);
}

Picture ShownImage::draw(const Image& volume, int k) const {
  constexpr int kLeastPixels = 256;
  constexpr int kMostPixels = 640;
  const Extent extent = volume.extent();
  const Vec3 spacing = volume.grid.spacing_mm();
  const double height_mm = extent.i * spacing.x;
  const double width_mm = extent.j * spacing.y;
  const int voxels = std::max(extent.i, extent.j);
  const int longest = std::min(voxels * ((kLeastPixels + voxels - 1) / voxels), kMostPixels);
  const auto pixels = [&](double mm) {
    return std::max(static_cast<int>(std::lround(longest * mm / std::max(width_mm, height_mm))), 1);
  };
  return scaled(slice_picture(volume, k, range_), pixels(width_mm), pixels(height_mm));
}

Picture tile(const std::vector<Picture>& pictures, int columns,
             const std::vector<std::string>& titles) {
  constexpr int kGap = 6;
  const int width = std::ranges::max_element(pictures, {}, &Picture::width)->width + kGap;
  const int height = std::ranges::max_element(pictures, {}, &Picture::height)->height + kGap;
  const int top = titles.empty() ? 0 : text_picture({}, width).height;
  const auto count = static_cast<int>(pictures.size());
  Picture sheet = blank_picture(columns * width, top + (count + columns - 1) / columns * height);
  for (int n = 0; n < std::ssize(titles); ++n) {
    paste(sheet, text_picture(titles[n], width), n * width, 0);
  }
  for (int n = 0; n < count; ++n) {
    paste(sheet, pictures[n], n % columns * width + (width - pictures[n].width) / 2,
          top + n / columns * height + (height - pictures[n].height) / 2);
  }
  return sheet;
}

}  // namespace voxwarp
