// When a result is not to be trusted. docs/prediction.md states the same limits.
#include <fmt/ranges.h>

#include <cmath>

#include "engine/metrics/scorer.h"

namespace voxwarp {
namespace {

/// What can say whether a pair got better.
struct Judge {
  const Metric& metric;
  /// A change that is more than rounding.
  double least_change;
  /// A start so good that there was nothing to gain.
  double good_start;
};

/// The first that a pair has decides.
const std::array kJudges{Judge{metric_named("dice"), 0.005, 0.9},
                         Judge{metric_named("tre_mm"), 0.05, 0.5},
                         Judge{metric_named("local_correlation"), 0.005, 0.6}};

constexpr double kLargestVolumeRatio = 2;
constexpr double kMostFoldedPercent = 1;
constexpr double kLeastOverlapPercent = 25;
constexpr double kLeastLocalCorrelation = 0.1;

bool is_no_better(const Scores& scores) {
  for (const auto& [metric, least_change, good_start] : kJudges) {
    const double before = scores[metric.name_before()];
    const double gain = (scores[metric.name] - before) * (metric.better == Better::higher ? 1 : -1);
    if (std::isnan(gain)) continue;
    return gain < (metric.prefers(before, good_start) ? -10 * least_change : least_change);
  }
  return false;
}

}  // namespace

std::vector<std::string> Scores::doubts() const {
  const Scores& scores = *this;
  const double ratio = scores[metric_named("volume_ratio").name];
  std::vector<std::string> found;
  if (scores[metric_named("overlap_percent").name] < kLeastOverlapPercent)
    found.emplace_back("barely overlapping");
  if (is_no_better(scores)) found.emplace_back("no better than its start");
  if (scores[metric_named("local_correlation").name] < kLeastLocalCorrelation)
    found.emplace_back("hardly alike");
  // Two people can differ so much in size, which labels that match then prove.
  const bool labels_match = scores[metric_named("dice").name] >= 0.5;
  if (!labels_match && (ratio > kLargestVolumeRatio || ratio < 1 / kLargestVolumeRatio))
    found.emplace_back("implausibly scaled");
  if (scores[metric_named("folded_percent").name] > kMostFoldedPercent)
    found.emplace_back("folded");
  return found;
}

std::string verdict_on(const Scores& scores) {
  const std::vector<std::string> doubts = scores.doubts();
  return doubts.empty() ? "ok" : fmt::format("doubtful: {}", fmt::join(doubts, " and "));
}

}  // namespace voxwarp
