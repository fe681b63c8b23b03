#include "engine/metrics/scorer.h"

#include <algorithm>
#include <cmath>

#include "data/metrics/metrics.h"
#include "data/scan.h"
#include "data/statistics.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

void put(Metrics& metrics, std::string_view name, std::optional<double> value) {
  if (value && !std::isnan(*value)) metrics[std::string(name)] = *value;
}

/// Pearson's, of two images on one grid, where neither is NaN. Nothing if either is constant there.
std::optional<double> correlation(const Image& a, const Image& b) {
  std::vector<std::array<double, 2>> samples;
  for (std::size_t n = 0; n < a.values.size(); ++n) {
    if (!std::isnan(a.values[n] + b.values[n])) samples.push_back({a.values[n], b.values[n]});
  }
  std::array<double, 2> sums{};
  for (const auto& [x, y] : samples) sums = {sums[0] + x, sums[1] + y};
  const auto count = static_cast<double>(samples.size());
  double products = 0;
  double squares_a = 0;
  double squares_b = 0;
  for (const auto& sample : samples) {
    const double x = sample[0] - sums[0] / count;
    const double y = sample[1] - sums[1] / count;
    products += x * y;
    squares_a += x * x;
    squares_b += y * y;
  }
  if (!(squares_a * squares_b > 0)) return {};
  return products / std::sqrt(squares_a * squares_b);
}

}  // namespace

void Scorer::add_images(const std::optional<Transform>& transform) {
  constexpr int kMostSamples = 64;
  const Metric& metric = metric_named("correlation");
  const Grid grid = coarsened(nearest_orthogonal(pair_.fixed.image.grid), kMostSamples);
  const Image fixed = resample(pair_.fixed.image, {}, grid, {.device = options_.device});
  const auto through = [&](const Transform& by) {
    return correlation(
        fixed, resample(pair_.moving.image, by, grid, {.fill = NAN, .device = options_.device}));
  };
  if (options_.start) put(scores_.pair, metric.name_before(), through(*options_.start));
  if (transform) put(scores_.pair, metric.name, through(*transform));
}

void Scorer::add_labels(const Image& warped) {
  if (!pair_.moving.label || !pair_.fixed.label) return;
  const Image& moving = *pair_.moving.label;
  const Image* fixed = &*pair_.fixed.label;
  // The originals settle what is scored, because resampling can lose a small label, or leave only
  // whole numbers in a soft mask.
  const bool are_maps = is_label_map(moving) && is_label_map(*fixed);
  std::vector<int> ids = are_maps ? std::vector<int>{} : std::vector{1};
  if (are_maps)
    std::ranges::set_union(label_ids(moving), label_ids(*fixed), std::back_inserter(ids));

  const ResampleOptions nearest{.interpolation = Interpolation::nearest, .device = options_.device};
  Image regridded;
  if (!same_grid(fixed->grid, warped.grid)) {
    regridded = resample(*fixed, {}, warped.grid, nearest);
    fixed = &regridded;
  }
  const Metric& dice = metric_named("dice");
  const auto compare = [&](const Image& label, bool is_before) {
    int position = 0;
    for (const LabelScore& found : score_labels(label, *fixed, {ids, !is_before})) {
      Metrics& metrics = scores_.labels[are_maps ? found.label : position++];
      put(metrics, is_before ? dice.name_before() : dice.name, found.dice);
      put(metrics, metric_named("hd95_mm").name, found.hd95_mm);
    }
  };
  if (options_.start) compare(resample(moving, *options_.start, warped.grid, nearest), true);
  compare(warped, false);
}

void Scorer::add_points(const Transform& transform) {
  const Metric& metric = metric_named("tre_mm");
  const auto error = [&](const Transform& by) {
    return Statistics(distances_mm(by(pair_.fixed.points_lps), pair_.moving.points_lps)).mean();
  };
  if (options_.start) put(scores_.pair, metric.name_before(), error(*options_.start));
  add(metric, error(transform));
}

void Scorer::add_field(const Image& lps_mm) {
  const FieldRegularity regularity = measure_regularity(lps_mm);
  add(metric_named("folded_percent"), regularity.folded_percent);
  add(metric_named("folded_strict_percent"), regularity.folded_strict_percent);
  add(metric_named("sd_log_jacobian"), regularity.sd_log_jacobian);
}

void Scorer::add(const Metric& metric, double value) { put(scores_.pair, metric.name, value); }

std::vector<double> distances_mm(const Points& a, const Points& b) {
  std::vector<double> distances(a.size());
  for (std::size_t n = 0; n < a.size(); ++n) distances[n] = length(a[n] - b.at(n));
  return distances;
}

double Scores::operator[](std::string_view name) const {
  if (const auto own = pair.find(name); own != pair.end()) return own->second;
  std::vector<double> values;
  for (const auto& [label, metrics] : labels) {
    if (const auto found = metrics.find(name); found != metrics.end())
      values.push_back(found->second);
  }
  return Statistics(std::move(values)).mean();
}

Scores score(const Pair& pair, const Transform& transform, const ScoreOptions& options) {
  check_pair(pair);
  const Transform saved =
      Transform::displacement(transform.as_field(pair.fixed.image.grid, options.device));
  const Image& field = *dense_field_of(saved);
  Scorer scorer(pair, options);
  scorer.add_images(saved);
  if (pair.moving.label) {
    scorer.add_labels(
        resample(*pair.moving.label, saved, field.grid,
                 {.interpolation = Interpolation::nearest, .device = options.device}));
  }
  scorer.add_points(saved);
  scorer.add_field(field);
  return scorer.scores();
}

}  // namespace voxwarp
