#pragma once

#include <string>
#include <vector>

#include "data/volume.h"
#include "report/pictures/picture.h"

namespace voxwarp {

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

}  // namespace voxwarp
