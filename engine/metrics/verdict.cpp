// When a result is not to be trusted. docs/results.md explains each reason.
#include "engine/metrics/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "engine/metrics/metric_table.h"

namespace voxwarp {
namespace {

constexpr double kChanceAgreement = 0.002;
constexpr double kLeastAgreement = 0.025;
/// Only scans of one subject, laid where they belong, agree so well.
constexpr double kSureAgreement = 0.5;
constexpr double kLeastConfirmedPercent = 60;
constexpr double kLargestVolumeRatio = 2;
constexpr double kMostFoldedPercent = 1;
constexpr double kLeastOverlapPercent = 25;

/// Labels or points, which can say whether a pair got better.
struct Witness {
  const Metric& metric;
  /// A change that is more than rounding.
  double least_change;
  /// A start so good that there was nothing to gain.
  double good_start;
};

/// The first that a pair has decides.
const std::array kWitnesses{Witness{metric_named("dice"), 0.005, 0.9},
                            Witness{metric_named("tre_mm"), 0.05, 0.5}};

bool is_no_better(const Scores& scores) {
  for (const auto& [metric, least_change, good_start] : kWitnesses) {
    const double before = scores[metric.name_before()];
    const double gain = (scores[metric.name] - before) * (metric.better == Better::higher ? 1 : -1);
    if (std::isnan(gain)) continue;
    return gain < (metric.prefers(before, good_start) ? -10 * least_change : least_change);
  }
  // Scans that never moved have nothing to gain, so their images only tell of a clear loss.
  const Metric& likeness = metric_named("local_correlation");
  return scores[likeness.name] < 0.9 * scores[likeness.name_before()] - 0.02;
}

/// Whether labels or points vouch for the result, whatever the images say.
bool is_borne_out(const Scores& scores) {
  const Metric& error = metric_named("tre_mm");
  const Metric& dice = metric_named("dice");
  // Any result leaves a large mask much as it lay.
  const bool labels_match =
      scores[dice.name] >= 0.5 && !(1 - scores[dice.name] > 0.9 * (1 - scores[dice.name_before()]));
  return labels_match || scores[error.name] < scores[error.name_before()] / 2;
}

double agreement_of(const Scores& scores) { return scores[metric_named("agreement").name]; }

bool has_no_likeness(const Scores& scores) {
  return agreement_of(scores) < kChanceAgreement && !is_borne_out(scores) &&
         !(scores[metric_named("dice").name] >= 0.5);
}

struct Doubt {
  std::string_view reason;
  bool (*applies)(const Scores& scores);
  std::string_view advice;
};

const std::array kDoubts{
    Doubt{"no more alike than by chance", has_no_likeness,
          "check that both scans show the same anatomy; then try masks around it, or a rough "
          "transform to start from"},
    Doubt{"barely overlapping",
          [](const Scores& scores) {
            return scores[metric_named("overlap_percent").name] < kLeastOverlapPercent &&
                   !(agreement_of(scores) > kSureAgreement);
          },
          "check the scans' headers, or crop both to the part that they share"},
    Doubt{"no better than its start", is_no_better,
          "check that any labels, points or given transform belong to these scans, the right way "
          "round"},
    Doubt{"hardly alike",
          [](const Scores& scores) {
            return agreement_of(scores) < kLeastAgreement && !is_borne_out(scores) &&
                   !has_no_likeness(scores);
          },
          "look at the report; then try masks around what both scans show, or a rough transform to "
          "start from"},
    Doubt{"misplaced in parts",
          [](const Scores& scores) {
            return scores[metric_named("confirmed_percent").name] < kLeastConfirmedPercent &&
                   agreement_of(scores) >= kLeastAgreement && !is_borne_out(scores);
          },
          "see where in the report; then try masks around what matters, a deformable stage, or "
          "labels or points as a guide"},

    Doubt{"implausibly scaled",
          [](const Scores& scores) {
            const double ratio = scores[metric_named("volume_ratio").name];
            // Two subjects can differ so much in size.
            return (ratio > kLargestVolumeRatio || ratio < 1 / kLargestVolumeRatio) &&
                   !is_borne_out(scores) && !(agreement_of(scores) > kSureAgreement);
          },
          "check the voxel sizes in both headers; if they are right, try a rigid stage alone"},
    Doubt{"folded",
          [](const Scores& scores) {
            return scores[metric_named("folded_strict_percent").name] > kMostFoldedPercent;
          },
          "refine the field with a deformable stage, which takes folds out, or make it smoother"},
    Doubt{"unlike the training scans",
          [](const Scores& scores) { return scores[metric_named("novelty").name] > 1; },
          "look at the report, and compare with voxwarp register; or fine-tune the model on such "
          "scans, with voxwarp init --from"},
};

}  // namespace

bool shows_correspondence(const Evidence& evidence) {
  return !(evidence.agreement < kChanceAgreement);
}

std::vector<std::string> Scores::doubts() const {
  std::vector<std::string> found;
  for (const Doubt& doubt : kDoubts) {
    if (doubt.applies(*this)) found.emplace_back(doubt.reason);
  }
  return found;
}

bool Scores::has_failed() const { return has_no_likeness(*this); }

std::string verdict_on(const Scores& scores) {
  const std::vector<std::string> doubts = scores.doubts();
  if (doubts.empty()) return "ok";
  return fmt::format("{}: {}", scores.has_failed() ? "failed" : "doubtful",
                     fmt::join(doubts, " and "));
}

std::string advice_on(const Scores& scores) {
  for (const Doubt& doubt : kDoubts) {
    if (doubt.applies(scores)) return std::string(doubt.advice);
  }
  return {};
}

}  // namespace voxwarp
