#include "engine/groups/series_reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/geometry/grid.h"
#include "data/statistics.h"
#include "engine/groups/mean_image.h"
#include "engine/metrics/scorer.h"

namespace voxwarp {
namespace {

/// Their mean has a third of one frame's noise.
constexpr std::size_t kMostAveraged = 9;

/// The standard deviation of its values.
float spread_of(const Image& frame) {
  const auto count = static_cast<double>(frame.values.size());
  const double mean = std::accumulate(frame.values.begin(), frame.values.end(), 0.0) / count;
  double squares = 0;
  for (const float value : frame.values) squares += (value - mean) * (value - mean);
  return static_cast<float>(std::sqrt(squares / count));
}

/// The frames, by how well each correlates with the median of them all at a sample of the voxels.
std::vector<int> by_typicality(const Image& series) {
  const Image sample = resample(series, {}, coarsened(series.grid, 32), {Interpolation::nearest});
  std::vector<Image> frames;
  for (int n = 0; n < series.channels; ++n) {
    Image& frame = frames.emplace_back(sample.channel(n));
    const float spread = spread_of(frame);
    for (float& value : frame.values) value = spread > 0 ? value / spread : 0;
  }
  Image median = frames[0];
  std::vector<float> values(frames.size());
  for (std::size_t voxel = 0; voxel < median.values.size(); ++voxel) {
    std::ranges::transform(frames, values.begin(),
                           [&](const Image& frame) { return frame.values[voxel]; });
    const PercentileBracket middle = bracket_percentile(values, 50);
    median.values[voxel] = std::lerp(middle.below, middle.above, static_cast<float>(middle.weight));
  }
  std::vector<double> likeness(frames.size());
  std::ranges::transform(frames, likeness.begin(), [&](const Image& frame) {
    return correlation(frame, median).value_or(-1);
  });
  std::vector<int> order(frames.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int n) { return likeness[n]; });
  return order;
}

}  // namespace

PlacedFrame place_frame(const Pair& pair, const Pipeline& pipeline, Device& device,
                        const Affine& start) {
  const Registration found = pipeline.run(pair, device, Transform(start));
  const Transform& transform = found.transform.value();
  Scorer scorer(pair, {Transform(), &device});
  const bool has_evidence =
      !found.stages.empty() && !std::isnan(found.stages.back().evidence.agreement);
  scorer.add_evidence({.transform = transform,
                       .held_out = has_evidence ? found.stages.back().evidence : found.held_out});
  scorer.add_images(transform);
  return {transform, found.linear.value_or(Affine{}), scorer.scores()};
}

Scan series_reference(const Image& series, Scan scan, const Pipeline& pipeline, Device& device) {
  const std::vector<int> order = by_typicality(series);
  scan.image = series.channel(order[0]);
  Pair pair{std::move(scan)};
  MeanImage mean;
  mean.add(pair.fixed.image);
  const float spread = spread_of(pair.fixed.image);
  for (std::size_t n = 1; n < std::min(kMostAveraged, (order.size() + 1) / 2); ++n) {
    pair.moving = {pair.fixed.name, series.channel(order[n])};
    const PlacedFrame placed = place_frame(pair, pipeline, device);
    if (!placed.scores.doubts().empty()) continue;
    mean.add(resample(pair.moving.image, placed.transform, series.grid,
                      {Interpolation::cubic, NAN, &device}),
             spread_of(pair.moving.image) / spread);
  }
  pair.fixed.image = mean.mean();
  return std::move(pair.fixed);
}

}  // namespace voxwarp
