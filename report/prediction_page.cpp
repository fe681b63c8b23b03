#include "report/prediction_page.h"

#include <algorithm>
#include <set>

#include "core/text.h"
#include "data/statistics.h"
#include "report/pages/details.h"
#include "report/pages/gallery.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

using Pairs = std::vector<PairRecord>;

constexpr std::string_view kFooter = R"(<footer>
Figures are measured on each fixed scan's own grid, with labels warped by nearest neighbour. They are
averaged over a pair's labels, and then over the pairs. “Before” is the moving scan as it was placed
to start from. TRE is the distance between landmarks, and HD95 that between surfaces, in millimetres.
Agreement runs from 0, where the scans' fine detail is no more alike than by chance, to 1. Confirmed
is the share of the tissue whose detail agrees better where it lies than three voxels away.
</footer>
)";

Statistics statistics_of(const Pairs& pairs, std::string_view name) {
  return Statistics::of(pairs, [&](const PairRecord& pair) { return pair.scores[name]; });
}

/// Those that can be compared with the start come first.
std::vector<Metric> metrics_in(const Pairs& pairs) {
  // Rounding gives the field of a linear map less than this.
  constexpr double kLeastSpread = 0.003;
  const bool deforms = statistics_of(pairs, "sd_log_jacobian").quantile(1) > kLeastSpread;
  std::vector<Metric> metrics;
  for (const Metric& metric : kMetrics) {
    if (!metric.title.empty() && statistics_of(pairs, metric.name).count() > 0 &&
        (deforms || !metric.describes_field))
      metrics.push_back(metric);
  }
  std::ranges::stable_sort(metrics, {}, [](const Metric& metric) {
    return std::pair(!metric.has_before, metric.describes_field);
  });
  return metrics;
}

/// How many times a label that some pair has is in neither scan of another.
std::ptrdiff_t count_absent_labels(const Pairs& pairs) {
  std::set<LabelId> labels;
  std::ptrdiff_t labelled_pairs = 0;
  std::ptrdiff_t scored = 0;
  for (const PairRecord& pair : pairs) {
    if (std::isnan(pair.scores["dice"])) continue;
    ++labelled_pairs;
    for (const auto& [label, metrics] : pair.scores.labels) {
      labels.insert(label);
      scored += metrics.contains("dice") ? 1 : 0;
    }
  }
  return labelled_pairs * std::ssize(labels) - scored;
}

/// A picture was registered in grey.
std::optional<Image> colours_of(const ScanFiles& scan) {
  if (!is_picture(scan.image.path)) return std::nullopt;
  Image colours = read_volume(scan.image);
  if (colours.channels != 3) return std::nullopt;
  const float brightest = value_range(colours).high;
  for (float& value : colours.values) value *= 255 / std::max(brightest, 255.0F);
  return colours;
}

}  // namespace

std::vector<Headline> prediction_headlines(const Pairs& pairs, std::string_view noun) {
  std::vector<Headline> headlines;
  for (const Metric& metric : metrics_in(pairs)) {
    const auto mean = [&](std::string_view name) {
      return shown(statistics_of(pairs, name).mean(), metric.decimals);
    };
    headlines.push_back({std::string(metric.title), mean(metric.name),
                         metric.has_before ? mean(metric.name_before()) + " before" : ""});
  }
  if (const auto absent = count_absent_labels(pairs); absent > 0) {
    headlines.push_back({"Absent labels", std::to_string(absent), "in neither scan, so left out"});
  }
  const auto failed =
      std::ranges::count_if(pairs, [](const PairRecord& pair) { return pair.scores.has_failed(); });
  const auto doubted = std::ranges::count_if(
      pairs, [](const PairRecord& pair) { return !pair.scores.doubts().empty(); });
  const std::string of_all = "of " + counted(pairs.size(), noun);
  if (!pairs.empty()) headlines.push_back({"Doubtful", std::to_string(doubted - failed), of_all});
  if (failed > 0) headlines.push_back({"Failed", std::to_string(failed), of_all});
  return headlines;
}

Paths PredictionPage::pair_files(const PairTask& task) const {
  return scene_files(plan_.folder_of(task));
}

void PredictionPage::on_pair(const PairTask& task, const Pair& pair,
                             const Registration& registration, Device&, PairOutput& output) const {
  const std::optional<Image> fixed = colours_of(task.files.fixed);
  const std::optional<Image> moving = colours_of(task.files.moving);
  const bool has_sides =
      has_geometry(task.files.fixed) && !is_picture(task.files.moving.image.path);
  save_scene(scene_of(pair, registration,
                      {has_sides, fixed ? &*fixed : nullptr, moving ? &*moving : nullptr}),
             output);
}

void PredictionPage::on_summary(const PredictionOutcome& outcome) {
  const Pairs& pairs = outcome.records;
  std::vector<Exhibit> exhibits;
  for (std::size_t n = 0; n < pairs.size(); ++n) {
    exhibits.push_back(
        {&pairs[n], plan_.folder_of(*outcome.tasks[n]),
         stages_html(pairs[n].stages) + structures_html(pairs[n].scores, plan_.label_names)});
  }
  write_page(
      plan_.folder / kReportFile,
      {title_ + " of " + counted(pairs.size(), plan_.noun), method_description_,
       failures_html(outcome.failed_ids) + headlines_html(prediction_headlines(pairs, plan_.noun)) +
           gallery_html(std::move(exhibits), metrics_in(pairs),
                        plan_.noun == "pair" ? "Pair" : "Scan") +
           std::string(kFooter)});
}

}  // namespace voxwarp
