#include "data/volume.h"

#include <algorithm>
#include <set>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "data/io/limits.h"

namespace voxwarp {

Image Image::channel(int index) const {
  Image one = filled(grid);
  for (std::size_t n = 0; n < one.values.size(); ++n) one.values[n] = values[n * channels + index];
  return one;
}

void check_grid(const Grid& grid, std::string_view name) {
  if (std::min({grid.extent.i, grid.extent.j, grid.extent.k}) < 1) {
    throw InputError("{} has a grid of {}, which has no voxels", name, to_string(grid.extent));
  }
  const Affine& map = grid.voxel_to_lps;
  if (!std::isnormal(map.linear.determinant()) || !std::isfinite(length(map.offset))) {
    throw InputError("{} has a grid that is flat or not finite", name);
  }
}

void check_image(const Image& image, std::string_view name) {
  check_grid(image.grid, name);
  if (image.channels < 1 || std::ssize(image.values) != image.extent().voxels() * image.channels) {
    throw InputError("{} has {} values for {} voxels and {} channels", name, image.values.size(),
                     to_string(image.extent()), image.channels);
  }
  const auto stands_for_one = [&](float value) {
    return value >= 0 && value <= static_cast<float>(image.large_ids.size());
  };
  if (!image.large_ids.empty() && !std::ranges::all_of(image.values, stands_for_one))
    throw InputError("{} has values that stand for none of its large_ids", name);
}

ValueRange value_range(const Image& volume) {
  float low = volume.values.front();
  float high = low;
  const float* const values = volume.values.data();
  const Index count = std::ssize(volume.values);
#pragma omp simd reduction(min : low) reduction(max : high)
  for (Index n = 0; n < count; ++n) {
    low = values[n] < low ? values[n] : low;
    high = values[n] > high ? values[n] : high;
  }
  return {low, high};
}

bool has_whole_values(const Image& volume) {
  return std::ranges::all_of(volume.values, [](float value) {
    return std::abs(value) <= kLargestLabelId &&
           value == static_cast<float>(static_cast<int>(value));
  });
}

void filter_lines(Image& image, int axis, const std::function<void(std::vector<double>&)>& filter) {
  const Index size = image.extent()[axis];
  const Index step = image.extent().stride(axis) * image.channels;
  cpu::parallel_for(std::ssize(image.values) / size, 64, [&](Index begin, Index end) {
    std::vector<double> line(size);
    for (Index n = begin; n < end; ++n) {
      float* first = &image.values[n / step * step * size + n % step];
      for (Index at = 0; at < size; ++at) line[at] = first[at * step];
      filter(line);
      for (Index at = 0; at < size; ++at) first[at * step] = static_cast<float>(line[at]);
    }
  });
}

bool is_label_map(const Image& label) { return label.channels == 1 && has_whole_values(label); }

std::vector<LabelId> label_ids(const Image& label_map) {
  std::set<LabelId> ids;
  float previous = 0;
  for (const float value : label_map.values) {
    if (value != previous && value != 0) ids.insert(label_map.id_of(previous = value));
  }
  return {ids.begin(), ids.end()};
}

}  // namespace voxwarp
