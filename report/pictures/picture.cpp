#include "report/pictures/picture.h"

#include <gif_lib.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "voxwarp/transform.h"

namespace voxwarp {

ValueRange display_range(const Image& volume) {
  constexpr std::size_t kSamples = 100'000;
  std::vector<float> sample;
  // An odd stride does not keep to a few columns of a volume whose sides are powers of two.
  const std::size_t stride = (volume.extent().voxels() / kSamples | 1) * volume.channels;
  for (std::size_t n = 0; n < volume.values.size(); n += stride) sample.push_back(volume.values[n]);
  const auto ranked = [&](std::size_t rank) {
    std::ranges::nth_element(sample, sample.begin() + static_cast<std::ptrdiff_t>(rank));
    return sample[rank];
  };
  const std::size_t tail = sample.size() / 200;
  const ValueRange most{ranked(tail), ranked(sample.size() - 1 - tail)};
  const ValueRange whole = value_range(volume);
  return most.high - most.low > 1e-3F * (whole.high - whole.low) ? most : whole;
}

std::uint8_t tissue_grey_level(float value, ValueRange range) {
  if (!looks_like_ct(range.low)) return grey_level(value, range);
  constexpr ValueRange kLungs{-1024, -600};
  constexpr ValueRange kSoftTissue{-150, 350};
  return static_cast<std::uint8_t>(
      (2 * grey_level(value, kLungs) + 3 * grey_level(value, kSoftTissue)) / 5);
}

Picture scaled(const Picture& picture, int width, int height) {
  Picture result = blank_picture(width, height, picture.channels);
  auto pixel = result.pixels.begin();
  for (Index y = 0; y < height; ++y) {
    const Index row = (2 * y + 1) * picture.height / (2 * height);
    for (Index x = 0; x < width; ++x) {
      const Index column = (2 * x + 1) * picture.width / (2 * width);
      pixel = std::copy_n(&picture.pixels[(row * picture.width + column) * picture.channels],
                          picture.channels, pixel);
    }
  }
  return result;
}

void paste(Picture& canvas, const Picture& part, int x, int y) {
  expect(part.channels == canvas.channels && x >= 0 && y >= 0 && x + part.width <= canvas.width &&
             y + part.height <= canvas.height,
         "a picture does not fit where it is pasted");
  const Index row_bytes = Index{part.width} * part.channels;
  for (Index row = 0; row < part.height; ++row) {
    std::copy_n(&part.pixels[row * row_bytes], row_bytes,
                &canvas.pixels[((y + row) * canvas.width + x) * canvas.channels]);
  }
}

Picture text_picture(const std::string& text, int width) {
  constexpr int kLineHeight = 16;
  Picture line = blank_picture(width, kLineHeight);
  const int count = std::min(static_cast<int>(text.size()), line.width / GIF_FONT_WIDTH);
  const int left = (line.width - count * GIF_FONT_WIDTH) / 2;
  const int top = (kLineHeight - GIF_FONT_HEIGHT) / 2;
  for (int n = 0; n < count; ++n) {
    // A byte for each row, with the leftmost pixel in its top bit.
    const unsigned char* glyph =
        GifAsciiTable8x8[text[n] < ' ' || text[n] > '~' ? '?' : int{text[n]}];
    for (int y = 0; y < GIF_FONT_HEIGHT; ++y) {
      std::uint8_t* row = &line.pixels[(top + y) * line.width + left + n * GIF_FONT_WIDTH];
      for (int x = 0; x < GIF_FONT_WIDTH; ++x) row[x] = (glyph[y] << x & 0x80) != 0 ? 255 : 0;
    }
  }
  return line;
}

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
