#include "engine/metrics/scorer.h"

#include <algorithm>
#include <cmath>

#include "core/cpu/cpu_device.h"
#include "core/ops/losses/correlation.h"
#include "data/io/formats/formats.h"
#include "data/metrics/metrics.h"
#include "data/preprocess/preprocessing.h"
#include "data/scan.h"
#include "data/statistics.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

void put(Metrics& metrics, std::string_view name, std::optional<double> value) {
  if (value && !std::isnan(*value)) metrics[std::string(name)] = *value;
}

/// From 0 to 1, with 0 for NaN.
std::vector<float> scaled_values(Image image) {
  const float lowest = std::ranges::min(
      image.values, {}, [](float value) { return std::isnan(value) ? HUGE_VALF : value; });
  for (float& value : image.values) value = std::isnan(value) ? lowest : value;
  const std::vector<IntensityMap> maps =
      fit_intensity_maps(image, IntensityScaling::usual_percentiles());
  for (std::size_t n = 0; n < image.values.size(); ++n)
    image.values[n] = maps[n % image.channels](image.values[n]);
  return std::move(image.values);
}

/// The fixed scan at a sample of its voxels, to hold the moving one against.
class Samples {
 public:
  Samples(const Scan& scan, Device* device) {
    const Grid whole = nearest_orthogonal(scan.image.grid);
    image_ =
        resample(scan.image, {}, coarsened(whole, thin_axis(whole) ? 256 : 64), {.device = device});
    scaled_ = scaled_values(image_);
    is_tissue_ = scan.mask ? resample(*scan.mask, {}, grid(), {Interpolation::nearest}).values
                           : std::vector<float>(grid().extent.voxels(), 1);
    for (std::size_t n = 0; n < is_tissue_.size(); ++n) {
      if (scaled_[n * image_.channels] < 0.05F) is_tissue_[n] = 0;
    }
  }

  const Image& image() const { return image_; }
  const Grid& grid() const { return image_.grid; }

  /// 1 for the tissue that `warped`, which is NaN beyond its scan, covers.
  std::vector<float> covered_by(const Image& warped) const {
    std::vector<float> covered = is_tissue_;
    for (std::size_t n = 0; n < covered.size(); ++n) {
      if (std::isnan(warped.values[n * warped.channels])) covered[n] = 0;
    }
    return covered;
  }

  /// The mean squared correlation in windows of five samples, which any two contrasts have.
  double local_correlation(const Image& warped) const {
    const std::vector<float> covered = covered_by(warped);
    if (std::ranges::count(covered, 1.0F) == 0) return 0;
    const auto cpu = open_cpu({.threads = cpu::thread_count()});
    const Shape shape{1, grid().extent, image_.channels};
    return -lncc(Tensor::from_host(*cpu, shape, scaled_),
                 Tensor::from_host(*cpu, shape, scaled_values(warped)),
                 {std::vector<double>(5, 1.0), 0},
                 Tensor::from_host(*cpu, shape.with_channels(1), covered))
                .to_host()[0];
  }

 private:
  Image image_;
  std::vector<float> scaled_;
  std::vector<float> is_tissue_;
};

/// Of the positive values under the mask; NaN if there are none.
double geometric_mean(const std::vector<float>& values, const std::vector<float>& mask) {
  double logs = 0;
  double count = 0;
  for (std::size_t n = 0; n < values.size(); ++n) {
    if (mask[n] == 0 || !(values[n] > 0)) continue;
    logs += std::log(values[n]);
    ++count;
  }
  return std::exp(logs / count);
}

}  // namespace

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

void Scorer::add_images(const std::optional<Transform>& transform) {
  const Samples fixed(pair_.fixed, options_.device);
  const auto compare = [&](const Transform& by, bool is_before) {
    Image warped =
        resample(pair_.moving.image, by, fixed.grid(), {.fill = NAN, .device = options_.device});
    const auto note = [&](const Metric& metric, std::optional<double> value) {
      put(scores_.pair, is_before ? metric.name_before() : metric.name, value);
    };
    note(metric_named("correlation"), correlation(fixed.image(), warped));
    note(metric_named("local_correlation"), fixed.local_correlation(warped));
    return warped;
  };
  if (options_.start) compare(*options_.start, true);
  if (!transform) return;
  const Image warped = compare(*transform, false);
  const double ratio = geometric_mean(
      jacobian_determinants(transform->as_field(fixed.grid(), options_.device)).values,
      fixed.covered_by(warped));
  add(metric_named("volume_ratio"), ratio);
  const double share =
      1 - static_cast<double>(count_not_finite(warped)) / static_cast<double>(warped.values.size());
  // Of the smaller scan.
  const double most =
      std::fmin(1, volume_mm3(pair_.moving.image.grid) / ratio / volume_mm3(fixed.grid()));
  add(metric_named("overlap_percent"), 100 * std::min(share / most, 1.0));
}

void Scorer::add_labels(const Image& warped) {
  if (!pair_.moving.label || !pair_.fixed.label) return;
  const Image& moving = *pair_.moving.label;
  const Image* fixed = &*pair_.fixed.label;
  // The originals settle what is scored, because resampling can lose a small label, or leave only
  // whole numbers in a soft mask.
  const bool are_maps = is_label_map(moving) && is_label_map(*fixed);
  std::vector<LabelId> ids = are_maps ? std::vector<LabelId>{} : std::vector<LabelId>{1};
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
    for (const LabelScore& found :
         score_labels(label, *fixed, {ids, !is_before, options_.device})) {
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
  const FieldRegularity regularity = measure_regularity(lps_mm, options_.device);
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
