#include "engine/prediction/scoring.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "data/metrics/overlap.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

std::vector<int> ids_in_either(const Image& a, const Image& b) {
  std::vector<int> ids;
  std::ranges::set_union(label_ids(a), label_ids(b), std::back_inserter(ids));
  return ids;
}

}  // namespace

std::vector<LabelResult> score_warped_label(const Image& moving, Image fixed, const Image& warped,
                                            const Affine& start_lps) {
  // The originals settle what is scored, because resampling can lose a small label, or leave only
  // whole numbers in a soft mask.
  const bool are_maps = is_label_map(moving) && is_label_map(fixed);
  const std::vector<int> ids = are_maps ? ids_in_either(moving, fixed) : std::vector{1};
  constexpr ResampleOptions kNearest{Interpolation::nearest};
  if (!same_grid(fixed.grid, warped.grid)) fixed = resample(fixed, {}, warped.grid, kNearest);
  const auto before = score_labels(resample(moving, Transform(start_lps), warped.grid, kNearest),
                                   fixed, {ids, false});
  const auto after = score_labels(warped, fixed, {ids, true});

  std::vector<LabelResult> results(after.size());
  for (std::size_t n = 0; n < after.size(); ++n) {
    results[n] = {are_maps ? after[n].label : static_cast<int>(n),
                  before.at(n).dice.value_or(kNoValue), after[n].dice.value_or(kNoValue),
                  after[n].hd95_mm.value_or(kNoValue)};
  }
  return results;
}

double correlation(const Image& a, const Image& b) {
  expect(a.values.size() == b.values.size(), "correlation needs two volumes of one size");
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
  return squares_a * squares_b > 0 ? products / std::sqrt(squares_a * squares_b) : kNoValue;
}

std::vector<double> distances_mm(const std::vector<Vec3>& a, const std::vector<Vec3>& b,
                                 const Affine& a_to_b) {
  std::vector<double> distances(a.size());
  for (std::size_t n = 0; n < a.size(); ++n) distances[n] = length(a_to_b(a[n]) - b.at(n));
  return distances;
}

}  // namespace voxwarp
