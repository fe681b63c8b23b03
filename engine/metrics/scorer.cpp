#include "engine/metrics/scorer.h"

#include <algorithm>
#include <cmath>

#include "core/ops/losses/correlation.h"
#include "data/io/formats/formats.h"
#include "data/metrics/metrics.h"
#include "data/preprocess/preprocessing.h"
#include "data/scan.h"
#include "data/statistics.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/large_scans.h"
#include "engine/optimisation/pipeline.h"
#include "engine/optimisation/pyramid_judge.h"

namespace voxwarp {
namespace {

void put(Metrics& metrics, std::string_view name, std::optional<double> value) {
  if (value && !std::isnan(*value)) metrics[std::string(name)] = *value;
}

/// From 0 to 1, with 0 for NaN.
std::vector<float> scaled_values(Image image) {
  float lowest = HUGE_VALF;
  for (const float value : image.values) lowest = value < lowest ? value : lowest;
  for (float& value : image.values) value = std::isnan(value) ? lowest : value;
  const std::vector<IntensityMap> maps =
      fit_intensity_maps(image, IntensityScaling::usual_percentiles());
  return scaled_by(maps, std::move(image)).values;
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
    Device& cpu = device_or_host(nullptr);
    const Shape shape{1, grid().extent, image_.channels};
    return -lncc(Tensor::from_host(cpu, shape, scaled_),
                 Tensor::from_host(cpu, shape, scaled_values(warped)),
                 {std::vector<double>(5, 1.0), 0},
                 Tensor::from_host(cpu, shape.with_channels(1), covered))
                .to_host()[0];
  }

 private:
  Image image_;
  std::vector<float> scaled_;
  std::vector<float> is_tissue_;
};

/// In its mask, and above a twentieth of its first channel's range.
std::vector<std::uint8_t> tissue_of(const Scan& scan) {
  const Image& image = scan.image;
  const IntensityMap map = fit_intensity_maps(image, {IntensityScaling::Kind::robust})[0];
  const Image mask =
      scan.mask ? resample(*scan.mask, {}, image.grid, {Interpolation::nearest}) : Image{};
  std::vector<std::uint8_t> is_tissue(image.extent().voxels());
  for (std::size_t n = 0; n < is_tissue.size(); ++n)
    is_tissue[n] =
        map(image.values[n * image.channels]) > 0.05F && (!scan.mask || mask.values[n] != 0) ? 1
                                                                                             : 0;
  return is_tissue;
}

/// At the spacing that both scans resolve, up to a size that costs a fraction of a second.
PyramidJudge judge_of(const Pair& pair, Device& device) {
  constexpr double kMostJudgedVoxels = 1e6;
  const IntensityScaling scaling{IntensityScaling::Kind::robust};
  const std::optional<Scan> small_fixed = reduced_if_huge(pair.fixed, pair.moving);
  const std::optional<Scan> small_moving = reduced_if_huge(pair.moving, pair.fixed);
  const WorkingScan fixed(small_fixed ? *small_fixed : pair.fixed, scaling);
  const WorkingScan moving(small_moving ? *small_moving : pair.moving, scaling);
  const WorkingPair both{fixed, moving, scaling};
  const double voxel_mm = shared_spacing_mm(both, {});
  const auto grid_of = [&](const WorkingScan& scan, double spacing_mm, double most_voxels) {
    const Grid own = reoriented(scan.grid(), {});
    return at_spacing(own, std::max(spacing_mm, spacing_for(own, most_voxels)));
  };
  const Grid grid = grid_of(fixed, voxel_mm, kMostJudgedVoxels);

  return {
      {both, {grid_of(moving, spacing_for(grid) / 1.3, 4 * kMostJudgedVoxels), grid}, {}, device},
      8,
      voxel_mm};
}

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

Evidence evidence_of(const Pair& pair, const Transform& transform, Device& device) {
  return judge_of(pair, device).evidence(transform);
}

std::optional<double> correlation(const Image& a, const Image& b) {
  const auto for_each_known = [&](const auto& visit) {
    for (std::size_t n = 0; n < a.values.size(); ++n) {
      if (!std::isnan(a.values[n] + b.values[n])) visit(a.values[n], b.values[n]);
    }
  };
  double count = 0;
  double mean_a = 0;
  double mean_b = 0;
  for_each_known([&](double x, double y) {
    ++count;
    mean_a += x;
    mean_b += y;
  });
  mean_a /= count;
  mean_b /= count;
  double products = 0;
  double squares_a = 0;
  double squares_b = 0;
  for_each_known([&](double x, double y) {
    products += (x - mean_a) * (y - mean_b);
    squares_a += (x - mean_a) * (x - mean_a);
    squares_b += (y - mean_b) * (y - mean_b);
  });
  if (!(squares_a * squares_b > 0)) return {};
  return products / std::sqrt(squares_a * squares_b);
}

std::vector<Metrics> Scorer::add_evidence(const Registration& registration) {
  std::optional<PyramidJudge> judge;
  const auto measure = [&](const Transform& of) {
    if (!judge) judge.emplace(judge_of(pair_, device_or_host(options_.device)));
    return judge->evidence(of);
  };
  const auto note = [](Metrics& into, const Evidence& evidence) {
    put(into, metric_named("agreement").name, evidence.agreement);
    put(into, metric_named("confirmed_percent").name, 100 * evidence.confirmed_share);
  };
  note(scores_.pair,
       registration.held_out ? *registration.held_out : measure(registration.transform.value()));
  put(scores_.pair, metric_named("novelty").name, registration.novelty);

  std::vector<Metrics> rows;
  for (const StageResult& stage : registration.stages) {
    Scorer after(pair_, {.device = options_.device});
    after.add_points(stage.transform);
    if (pair_.moving.label && pair_.fixed.label) {
      after.add_labels(
          resample(*pair_.moving.label, stage.transform, nearest_orthogonal(pair_.fixed.image.grid),
                   {.interpolation = Interpolation::nearest, .device = options_.device}),
          false);
    }
    Metrics& row = rows.emplace_back(after.scores_.pair);
    put(row, metric_named("dice").name, after.scores_[metric_named("dice").name]);
    note(row, std::isnan(stage.evidence.agreement) ? measure(stage.transform) : stage.evidence);
  }
  return rows;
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
  is_tissue_ = tissue_of(pair_.fixed);
  const Image warped = compare(*transform, false);
  const std::vector<float> covered = fixed.covered_by(warped);
  const std::optional<Affine> linear = transform->as_affine();
  const double ratio =
      linear && linear->linear.determinant() > 0 && std::ranges::count(covered, 1.0F) > 0
          ? linear->linear.determinant()
          : geometric_mean(
                jacobian_determinants(transform->as_field(fixed.grid(), options_.device)).values,
                covered);
  add(metric_named("volume_ratio"), ratio);
  const double share =
      1 - static_cast<double>(count_not_finite(warped)) / static_cast<double>(warped.values.size());
  // Of the smaller scan.
  const double most =
      std::fmin(1, volume_mm3(pair_.moving.image.grid) / ratio / volume_mm3(fixed.grid()));
  add(metric_named("overlap_percent"), 100 * std::min(share / most, 1.0));
}

void Scorer::add_labels(const Image& warped, bool measures_surfaces) {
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
         score_labels(label, *fixed, {ids, measures_surfaces && !is_before, options_.device})) {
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
  const FieldRegularity regularity = measure_regularity(lps_mm, options_.device, is_tissue_);
  add(metric_named("folded_percent"), regularity.folded_percent);
  add(metric_named("folded_strict_percent"), regularity.folded_strict_percent);
  add(metric_named("sd_log_jacobian"), regularity.sd_log_jacobian);
}

void Scorer::add_expected_error(const Image& mm) {
  double sum = 0;
  for (std::size_t n = 0; n < is_tissue_.size(); ++n) sum += is_tissue_[n] != 0 ? mm.values[n] : 0;
  add(metric_named("expected_error_mm"),
      sum / static_cast<double>(std::ranges::count(is_tissue_, 1)));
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
  scorer.add_evidence({.transform = saved});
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
