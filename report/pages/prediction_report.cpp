#include "report/pages/prediction_report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "core/text.h"
#include "engine/metrics/summary_statistics.h"

namespace voxwarp {
namespace {

constexpr int kMostPairsWithPictures = 500;
constexpr double kMuchFoldingPercent = 1;

using PairFigure = double (*)(const PairResult&);

template <double PairResult::*Member>
double of_pair(const PairResult& pair) {
  return pair.*Member;
}

template <double LabelResult::*Member>
double of_labels(const PairResult& pair) {
  return pair.label_mean(Member);
}

struct Measure {
  std::string_view name;
  PairFigure value;
  /// Null if there is no such thing.
  PairFigure before;
  int decimals;
  bool higher_is_better;
};

/// The first that the pairs have ranks them.
constexpr std::array<Measure, 7> kMeasures{{
    {"Dice", of_labels<&LabelResult::dice>, of_labels<&LabelResult::dice_before>, 3, true},
    {"TRE (mm)", of_pair<&PairResult::tre_mm>, of_pair<&PairResult::tre_before_mm>, 2, false},
    {"Correlation", of_pair<&PairResult::correlation>, of_pair<&PairResult::correlation_before>, 3,
     true},
    {"HD95 (mm)", of_labels<&LabelResult::hd95_mm>, nullptr, 2, false},
    {"Folded (%)", of_pair<&PairResult::folded_percent>, nullptr, 3, false},
    {"SD log Jacobian", of_pair<&PairResult::sd_log_jacobian>, nullptr, 3, false},
    {"Inverse error (voxels)", of_pair<&PairResult::inverse_residual_voxels>, nullptr, 3, false},
}};

Statistics statistics_of(const std::vector<ReportedPair>& pairs, PairFigure figure) {
  return Statistics::of(pairs, [&](const ReportedPair& pair) { return figure(pair.result); });
}

std::vector<Measure> measures_in(const std::vector<ReportedPair>& pairs) {
  std::vector<Measure> measures;
  for (const Measure& measure : kMeasures) {
    if (statistics_of(pairs, measure.value).count() > 0) measures.push_back(measure);
  }
  return measures;
}

/// Higher is better. A pair without the figure comes after those that have it.
double merit(const Measure& measure, double value) {
  return std::isnan(value) ? HUGE_VAL : measure.higher_is_better ? value : -value;
}

/// How many times a label that some pair has is in neither scan of another.
std::ptrdiff_t count_absent_labels(const std::vector<ReportedPair>& pairs) {
  std::set<int> labels;
  std::ptrdiff_t labelled_pairs = 0;
  std::ptrdiff_t scored = 0;
  for (const ReportedPair& pair : pairs) {
    labelled_pairs += pair.result.labels.empty() ? 0 : 1;
    for (const LabelResult& label : pair.result.labels) labels.insert(label.label);
    scored += Statistics::of(pair.result.labels, &LabelResult::dice).count();
  }
  return labelled_pairs * std::ssize(labels) - scored;
}

std::string flags_html(const PairResult& pair, const Measure& ranking, bool is_among_worst) {
  std::string html;
  const auto add = [&](const char* text) { html += fmt::format("<mark>{}</mark>", text); };
  if (ranking.before != nullptr && !std::isnan(ranking.before(pair)) &&
      merit(ranking, ranking.value(pair)) < merit(ranking, ranking.before(pair))) {
    add("got worse");
  }
  if (pair.folded_percent > kMuchFoldingPercent) add("folds");
  if (is_among_worst) add("worst tenth");
  return html;
}

std::string cell_html(double value, int decimals) {
  if (std::isnan(value)) return "<td>–</td>";
  return fmt::format("<td data-value=\"{:.6g}\">{}</td>", value, shown(value, decimals));
}

std::string heading_html(const std::vector<Measure>& measures) {
  std::string html = "<thead><tr><th><button>Pair</button></th>";
  for (const Measure& measure : measures) {
    if (measure.before != nullptr) {
      html += fmt::format("<th><button>{} before</button></th>", measure.name);
    }
    const char* order =
        measure.higher_is_better ? " aria-sort=\"ascending\"" : " aria-sort=\"descending\"";
    html += fmt::format("<th{}><button>{}</button></th>", &measure == &measures[0] ? order : "",
                        measure.name);
  }
  return html + "</tr></thead>\n";
}

std::string row_html(int number, const PairResult& pair, const std::vector<Measure>& measures,
                     const std::string& flags) {
  std::string html = fmt::format(
      R"(<tr data-pictures="{0}" tabindex="0"><td data-text="{1}"><span>{1}</span>{2}</td>)",
      number, html_text(pair.id), flags);
  for (const Measure& measure : measures) {
    if (measure.before != nullptr) html += cell_html(measure.before(pair), measure.decimals);
    html += cell_html(measure.value(pair), measure.decimals);
  }
  return html + "</tr>\n";
}

std::string text_of_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string pairs_html(std::vector<ReportedPair> pairs) {
  const std::vector<Measure> measures = measures_in(pairs);
  const Measure& ranking = measures.empty() ? kMeasures[0] : measures[0];
  std::ranges::stable_sort(pairs, {}, [&](const ReportedPair& pair) {
    return merit(ranking, ranking.value(pair.result));
  });
  // A tenth of five pairs or more rounds to at least one.
  const int worst = (statistics_of(pairs, ranking.value).count() + 5) / 10;
  std::string rows;
  std::string pictures;
  for (int n = 0; n < std::ssize(pairs); ++n) {
    const PairResult& pair = pairs[n].result;
    rows += row_html(n, pair, measures, flags_html(pair, ranking, n < worst));
    if (n < kMostPairsWithPictures) {
      pictures += pictures_html(n, pair.id, text_of_file(pairs[n].views_file));
    }
  }
  return fmt::format(
      "<main class=\"pairs\">\n<div class=\"card scrolls\"><table id=\"pairs\">\n{}<tbody>\n{}"
      "</tbody></table></div>\n{}</main>\n{}",
      heading_html(measures), rows, viewer_html(), pictures);
}

std::string failures_html(const std::vector<std::string>& ids) {
  if (ids.empty()) return {};
  return fmt::format("<p class=\"failures\">Failed, and left out of every figure: {}</p>\n",
                     html_text(fmt::to_string(fmt::join(ids, ", "))));
}

}  // namespace

std::vector<Headline> prediction_headlines(const std::vector<ReportedPair>& pairs) {
  std::vector<Headline> headlines;
  for (const Measure& measure : measures_in(pairs)) {
    const auto mean = [&](PairFigure figure) {
      return shown(statistics_of(pairs, figure).mean(), measure.decimals);
    };
    headlines.push_back({std::string(measure.name), mean(measure.value),
                         measure.before != nullptr ? mean(measure.before) + " before" : ""});
  }
  if (const auto absent = count_absent_labels(pairs); absent > 0) {
    headlines.push_back({"Absent labels", std::to_string(absent), "in neither scan, so left out"});
  }
  return headlines;
}

void write_prediction_report(const std::filesystem::path& path, const PredictionReport& report) {
  const std::size_t count = report.pairs.size();
  const std::string body = failures_html(report.failed_ids) +
                           headlines_html(prediction_headlines(report.pairs)) +
                           (count > 0 ? pairs_html(report.pairs) : "") + R"(<footer>
Figures are measured on each fixed image's own grid, with labels warped by nearest neighbour, and
averaged over a pair's labels and then over the pairs. “Before” is the moving scan as it was placed
to start from. TRE is the distance between landmarks. Correlation is Pearson's, of the intensities
where the scans overlap, and means little between modalities. The Jacobian determinant is a region's
volume in the moving scan over its volume in the fixed scan; folded voxels have zero or less.
</footer>
)";
  write_page(path, {"Registration of " + counted(count, "pair"), report.method_description, body});
}

}  // namespace voxwarp
