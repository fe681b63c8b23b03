// The contrast of pictures, and laying them out.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/picture.h"
#include "data/volume.h"

namespace voxwarp {

/// The values of the first channel to show as black and white: from the 0.5th to the 99.5th
/// percentile, so that a few bright voxels do not darken a scan, or the whole range if that leaves
/// too little of it.
ValueRange display_range(const Image& volume);

/// As grey_level() over a scan's display_range(), but for CT. Air takes up most of that range and
/// would leave soft tissue pale and flat, so CT gets a soft-tissue window, with the darkest two
/// fifths of the greys kept for the lungs below it.
std::uint8_t tissue_grey_level(float value, ValueRange range);

/// Repeats or drops pixels.
Picture scaled(const Picture& picture, int width, int height);

/// Copies `part` into `canvas`, which has as many channels, with its top left corner at (x, y).
void paste(Picture& canvas, const Picture& part, int x, int y);

/// One line of white on black, centred and cut to `width`. What is not ASCII shows as `?`.
Picture text_picture(const std::string& text, int width);

/// An image whose slices along k are drawn with one contrast, in true proportions, and enlarged if
/// they are small.
class ShownImage {
 public:
  explicit ShownImage(Image image);

  const Grid& grid() const { return image_.grid; }
  int slices() const { return image_.extent().k; }

  Picture slice(int k) const;
  /// Slice `k` of the fields' grid, warped by the field that is `share` of the way from `start` to
  /// `end`.
  Picture warped_slice(const Image& start, const Image& end, double share, int k) const;

 private:
  Picture draw(const Image& volume, int k) const;

  Image image_;
  ValueRange range_;
};

/// Grey pictures row by row, each centred in a cell that fits the largest, under a title for each
/// column if there are `titles`.
Picture tile(const std::vector<Picture>& pictures, int columns,
             const std::vector<std::string>& titles = {});

// GIF and JPEG. PNG is in data/picture.h.

/// The bytes of a looping GIF of `frames` grey pictures of one size.
std::string encode_gif(int frames, const std::function<Picture(int)>& draw_frame,
                       int milliseconds_per_frame);

/// The bytes of a JPEG of a grey or RGB picture, at a quality from 1 to 100.
std::string encode_jpeg(const Picture& picture, int quality);

}  // namespace voxwarp
