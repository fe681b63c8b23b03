#include "report/comparison_page.h"

#include <cmath>

#include <algorithm>
#include "core/text.h"
#include "data/io/csv_file.h"
#include "report/pages/html.h"
#include "report/prediction_page.h"
#include "report/run_page.h"

namespace voxwarp {
namespace {

std::vector<CsvRow> table_of(const std::vector<RunFigure>& figures) {
  std::vector<CsvRow> rows{{"run", "metric", "pairs", "mean", "baseline", "shared_pairs",
                            "difference", "ci_low", "ci_high"}};
  for (const auto& [run, metric, values, baseline, differences] : figures) {
    const double mean = differences.mean();
    const double margin = differences.margin_of_error();
    rows.push_back({run->name, std::string(metric->name), std::to_string(values.count()),
                    csv_number(values.mean()), baseline != nullptr ? baseline->name : "",
                    baseline != nullptr ? std::to_string(differences.count()) : "",
                    csv_number(mean), csv_number(mean - margin), csv_number(mean + margin)});
  }
  return rows;
}

std::string wide_table_html(const std::string& heading, const std::string& rows) {
  return fmt::format(
      "<section class=\"card "
      "comparison\"><table>\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table></section>\n",
      heading, rows);
}

std::string figures_html(const std::vector<RunFigure>& figures) {
  std::string rows;
  for (const Metric* metric : kComparedMetrics) {
    std::string title = title_of(*metric);
    for (const RunFigure& figure : figures) {
      if (figure.metric->name != metric->name) continue;
      const double mean = figure.differences.mean();
      std::string judgement = figure.baseline != nullptr ? "no clear difference" : "";
      if (std::abs(mean) > figure.differences.margin_of_error())
        judgement = metric->prefers(mean, 0) ? "<b>better</b>" : "<b>worse</b>";
      // The runs are timed one after the other, so the machine's load would pass for a difference.
      if (metric->name == metric_named("seconds").name) judgement.clear();
      rows += fmt::format(
          "<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></"
          "tr>\n",
          std::exchange(title, {}), html_text(figure.run->name), figure.values.count(),
          shown(figure.values.mean(), metric->decimals),
          figure.baseline != nullptr ? html_text(figure.baseline->name) : "",
          difference_text(figure), judgement);
    }
  }
  if (rows.empty()) return {};
  return wide_table_html(
      "<th>Metric</th><th>Run</th><th>Pairs</th><th>Mean</th><th>Against</th><th>Paired difference "
      "(95% interval)</th><th></th>",
      rows);
}

std::string keys_html(const std::vector<ComparedRun>& runs) {
  std::vector<RecipeOptions> recipes;
  std::string heading = "<th>Keys that differ</th>";
  for (const ComparedRun& run : runs) {
    recipes.push_back(run.recipe);
    heading += "<th>" + html_text(run.name) + "</th>";
  }
  std::string rows;
  for (const auto& [key, values] : differing_keys(recipes)) {
    rows += "<tr><td>" + html_text(key) + "</td>";
    for (const std::string& value : values) rows += "<td>" + html_text(value) + "</td>";
    rows += "</tr>\n";
  }
  return wide_table_html(heading, rows.empty() ? "<tr><td>None</td></tr>\n" : rows);
}

std::string charts_html(const std::vector<ComparedRun>& runs) {
  std::string html = "<div class=\"charts leading\">\n";
  for (const std::string split : {"valid", "train"}) {
    for (const Metric& metric : {metric_named("dice"), kLoss}) {
      std::vector<Curve> curves;
      for (const ComparedRun& run : runs) {
        Curve& curve = curves.emplace_back(
            Curve{.name = run.name, .colour = fmt::format("run-{}", curves.size() % kRunColours)});
        for (const MetricsRow& row : run.history) {
          const double value = Scores{row.metrics}[metric.logged_as];
          if (row.split == split && std::isfinite(value))
            curve.points.push_back({row.epoch, value});
        }
      }
      html +=
          chart_html(title_of(metric) + (split == "train" ? ", training" : ", validation"), curves);
    }
  }
  return html + "</div>\n";
}

}  // namespace

std::string difference_text(const RunFigure& figure) {
  if (figure.differences.count() == 0) return {};
  const auto text = [&](double value) {
    return fmt::format("{:+.{}f}", value, figure.metric->decimals);
  };
  const double mean = figure.differences.mean();
  const double margin = figure.differences.margin_of_error();
  return std::isnan(margin)
             ? text(mean)
             : fmt::format("{} ({} to {})", text(mean), text(mean - margin), text(mean + margin));
}

void write_comparison(const std::filesystem::path& folder, const std::vector<ComparedRun>& runs) {
  const std::vector<RunFigure> figures = paired_figures(runs);
  write_csv(folder / kComparisonFile, table_of(figures));
  write_page(folder / kReportFile,
             {"Comparison of " + counted(runs.size(), "run"),
              "Each run's best checkpoint, as predict scores it on that run's validation pairs",
              "<main class=\"run\">\n" + figures_html(figures) + keys_html(runs) +
                  charts_html(runs) + "</main>\n"});
}

}  // namespace voxwarp
