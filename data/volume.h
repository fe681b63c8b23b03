#pragma once

#include <functional>
#include <vector>

#include "data/geometry/grid.h"
#include "voxwarp/image.h"

namespace voxwarp {

/// An InputError about `name`, unless its grid has voxels and is finite and not flat.
void check_grid(const Grid& grid, std::string_view name);
/// The same, and its values must fill the grid.
void check_image(const Image& image, std::string_view name);

struct ValueRange {
  float low = 0;
  float high = 1;
};

ValueRange value_range(const Image& volume);

/// Whether every value is a whole number that a label map may hold.
bool has_whole_values(const Image& volume);

/// Whether this is one channel of whole numbers, rather than a soft mask or a stack of masks.
bool is_label_map(const Image& label);

/// The distinct values of a label map other than 0, in rising order.
std::vector<LabelId> label_ids(const Image& label_map);

/// Has `filter` change each line of one channel's values along `axis`, on the calling thread's
/// parallel_for.
void filter_lines(Image& image, int axis, const std::function<void(std::vector<double>&)>& filter);

/// `darkest` is an image's 0.5th percentile. Air is about -1000 in Hounsfield units, and no other
/// common modality is far below zero.
constexpr bool looks_like_ct(float darkest) { return darkest < -500; }

}  // namespace voxwarp
