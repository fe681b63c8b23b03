#include "report/prediction_page.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/statistics.h"
#include "engine/metrics/metric_table.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

constexpr int kMostPairsWithPictures = 500;

using Pairs = std::vector<PairRecord>;

Statistics statistics_of(const Pairs& pairs, std::string_view name) {
  return Statistics::of(pairs, [&](const PairRecord& pair) { return pair.scores[name]; });
}

/// Those that can be compared with the start come first, and the very first ranks the pairs.
std::vector<Metric> metrics_in(const Pairs& pairs) {
  std::vector<Metric> metrics;
  for (const Metric& metric : kMetrics) {
    if (!metric.title.empty() && statistics_of(pairs, metric.name).count() > 0)
      metrics.push_back(metric);
  }
  std::ranges::stable_sort(metrics, std::greater(), &Metric::has_before);
  return metrics;
}

/// How many times a label that some pair has is in neither scan of another.
std::ptrdiff_t count_absent_labels(const Pairs& pairs) {
  std::set<LabelId> labels;
  std::ptrdiff_t labelled_pairs = 0;
  std::ptrdiff_t scored = 0;
  for (const PairRecord& pair : pairs) {
    labelled_pairs += pair.scores.labels.empty() ? 0 : 1;
    for (const auto& [label, metrics] : pair.scores.labels) {
      labels.insert(label);
      scored += metrics.contains(metric_named("dice").name) ? 1 : 0;
    }
  }
  return labelled_pairs * std::ssize(labels) - scored;
}

std::string flags_html(const Scores& scores, bool is_among_worst) {
  std::string html = scores.has_failed() ? "<mark class=\"doubt\">failed</mark>" : "";
  for (const std::string& doubt : scores.doubts())
    html += fmt::format("<mark class=\"doubt\">{}</mark>", doubt);
  return html + (is_among_worst ? "<mark>worst tenth</mark>" : "");
}

std::string cell_html(double value, int decimals) {
  if (std::isnan(value)) return "<td>–</td>";
  return fmt::format("<td data-value=\"{:.6g}\">{}</td>", value, shown(value, decimals));
}

std::string heading_html(const std::vector<Metric>& metrics) {
  std::string html = "<thead><tr><th><button>Pair</button></th>";
  for (const Metric& metric : metrics) {
    if (metric.has_before) {
      html += fmt::format("<th><button>{} before</button></th>", metric.title);
    }
    const char* order =
        metric.better == Better::higher ? " aria-sort=\"ascending\"" : " aria-sort=\"descending\"";
    html += fmt::format("<th{}><button>{}</button></th>", &metric == &metrics[0] ? order : "",
                        metric.title);
  }
  return html + "</tr></thead>\n";
}

std::string row_html(int number, const PairRecord& pair, const std::vector<Metric>& metrics,
                     const std::string& flags) {
  std::string html = fmt::format(
      R"(<tr data-pictures="{0}" tabindex="0"><td data-text="{1}"><span>{1}</span>{2}</td>)",
      number, html_text(pair.id), flags);
  for (const Metric& metric : metrics) {
    if (metric.has_before) html += cell_html(pair.scores[metric.name_before()], metric.decimals);
    html += cell_html(pair.scores[metric.name], metric.decimals);
  }
  return html + "</tr>\n";
}

std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string pairs_html(const PredictionReport& report) {
  const Pairs& pairs = report.pairs;
  const std::vector<Metric> metrics = metrics_in(pairs);
  const Metric& ranking = metrics.empty() ? kMetrics[0] : metrics[0];
  // The worst first, and last those that lack the metric.
  std::vector<std::pair<double, std::size_t>> order;
  for (const PairRecord& pair : pairs) order.emplace_back(pair.scores[ranking.name], order.size());
  std::ranges::stable_sort(order, [&](const auto& a, const auto& b) {
    return !std::isnan(a.first) && (std::isnan(b.first) || ranking.prefers(b.first, a.first));
  });
  // A tenth of five pairs or more rounds to at least one.
  const int worst = (statistics_of(pairs, ranking.name).count() + 5) / 10;
  std::set<std::size_t> among_worst;
  for (int n = 0; n < worst; ++n) among_worst.insert(order[n].second);
  std::vector<bool> is_sound;
  for (const PairRecord& pair : pairs) is_sound.push_back(pair.scores.doubts().empty());
  std::ranges::stable_sort(order, {},
                           [&](const auto& entry) -> bool { return is_sound[entry.second]; });

  std::string rows;
  std::string pictures;
  for (int n = 0; n < std::ssize(pairs); ++n) {
    const PairRecord& pair = pairs[order[n].second];
    rows +=
        row_html(n, pair, metrics, flags_html(pair.scores, among_worst.contains(order[n].second)));
    if (n < kMostPairsWithPictures)
      pictures += pictures_html(n, pair.id, text_of_file(report.views_files.at(order[n].second)));
  }
  return fmt::format(
      "<main class=\"pairs\">\n<div class=\"card scrolls\"><table id=\"pairs\">\n{}<tbody>\n{}"
      "</tbody></table></div>\n{}</main>\n{}",
      heading_html(metrics), rows, viewer_html(), pictures);
}

std::string failures_html(const std::vector<std::string>& ids) {
  if (ids.empty()) return {};
  return fmt::format(
      "<p class=\"failures\">Stopped by an error, and left out of every figure: {}</p>\n",
      html_text(fmt::to_string(fmt::join(ids, ", "))));
}

}  // namespace

std::vector<Headline> prediction_headlines(const Pairs& pairs) {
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
  const std::string of_all = "of " + counted(pairs.size(), "pair");
  if (!pairs.empty()) headlines.push_back({"Doubtful", std::to_string(doubted - failed), of_all});
  if (failed > 0) headlines.push_back({"Failed", std::to_string(failed), of_all});
  return headlines;
}

void write_prediction_report(const std::filesystem::path& path, const PredictionReport& report) {
  const std::size_t count = report.pairs.size();
  const std::string body = failures_html(report.failed_ids) +
                           headlines_html(prediction_headlines(report.pairs)) +
                           (count > 0 ? pairs_html(report) : "") + R"(<footer>
Figures are measured on each fixed image's own grid, with labels warped by nearest neighbour, and
averaged over a pair's labels and then over the pairs. “Before” is the moving scan as it was placed
to start from. TRE is the distance between landmarks. Correlation is Pearson's, of the intensities
where the scans overlap, and means little between modalities. The Jacobian determinant is a region's
volume in the moving scan over its volume in the fixed scan; tissue is folded where that is zero or
less between any neighbouring voxels. Confirmed is the share of the tissue whose fine detail agrees
better where it lies than three voxels away.
</footer>
)";
  write_page(path, {"Registration of " + counted(count, "pair"), report.method_description, body});
}

constexpr std::string_view kViewsFile = ".views.json";

Paths PredictionPage::pair_files(const PairTask& task) const {
  return {plan_.folder_of(task) / kViewsFile};
}

void PredictionPage::on_pair(const PairTask& task, const Pair& pair,
                             const Registration& registration, Device&, PairOutput& output) const {
  const ViewOptions options{.is_one_of_many = plan_.pairs.size() > 50,
                            .knows_anatomy = has_geometry(task.files.fixed)};
  write_file_atomically(output.add(kViewsFile), pair_views_json(pair, registration, options));
}

void PredictionPage::on_summary(const PredictionOutcome& outcome) {
  PredictionReport report{method_description_, outcome.records, {}, outcome.failed_ids};
  for (const PairTask* task : outcome.tasks) report.views_files.push_back(pair_files(*task)[0]);
  write_prediction_report(plan_.folder / kReportFile, report);
}

}  // namespace voxwarp
