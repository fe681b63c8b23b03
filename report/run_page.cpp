#include "report/run_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <cctype>
#include "core/log.h"
#include "core/text.h"
#include "data/statistics.h"
#include "engine/config/yaml.h"
#include "engine/metrics/metric_table.h"
#include "report/pages/html.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

constexpr int kRefreshSeconds = 30;

constexpr std::array kLeadingMetrics{kLoss, metric_named("dice")};

/// The training curve, and then the validation curve.
std::vector<Curve> curves_of(const std::vector<MetricsRow>& rows, std::string_view column) {
  std::vector<Curve> curves{{"train"}, {"valid"}};
  for (const MetricsRow& row : rows) {
    const auto found = row.metrics.find(column);
    if (found == row.metrics.end() || !std::isfinite(found->second)) continue;
    curves[row.split == "train" ? 0 : 1].points.push_back({row.epoch, found->second});
  }
  return curves;
}

std::vector<Headline> run_headlines(const RunReport& report, int epochs) {
  std::vector<Headline> headlines{
      {"Epochs", fmt::format("{} of {}", epochs, report.planned_epochs),
       report.rows.empty() ? "" : fmt::format("{} steps", report.rows.back().step)}};
  for (const Metric& metric : kLeadingMetrics) {
    const std::vector<Curve> curves = curves_of(report.rows, metric.logged_as);
    const Curve& curve = curves[curves[1].points.empty() ? 0 : 1];
    if (curve.points.empty()) continue;
    const auto extremes = std::ranges::minmax(curve.points, {}, &Curve::Point::value);
    const Curve::Point& best = metric.better == Better::higher ? extremes.max : extremes.min;
    headlines.push_back(
        {fmt::format("{}, {}", metric.title, curve.name == "train" ? "training" : "validation"),
         shown(curve.points.back().value, 3),
         fmt::format("best {} at epoch {}", shown(best.value, 3), best.step)});
  }
  const Statistics training_seconds = Statistics::of(
      report.rows, [](const MetricsRow& row) { return row.split == "train" ? row.seconds : NAN; });
  if (training_seconds.count() == 0) return headlines;
  const double epoch_seconds = training_seconds.quantile(0.5);
  const Statistics seconds = Statistics::of(report.rows, &MetricsRow::seconds);
  headlines.push_back({"Throughput",
                       fmt::format("{:.1f} pairs/s", report.pairs_per_epoch / epoch_seconds),
                       "the median epoch trains in " + format_duration(epoch_seconds)});
  headlines.push_back(
      {"Time", format_duration(seconds.mean() * seconds.count()), "with validation"});
  return headlines;
}

std::string comparison_html(const Comparison& comparison) {
  static const std::map<std::string, std::string> titles{{"none", "No registration"},
                                                         {"affine", "Affine alone"},
                                                         {"register", "voxwarp register"},
                                                         {"network", "The network"},
                                                         {"refined", "The network, refined"}};
  std::string heading;
  std::vector<std::string> cells(comparison.methods.size());
  for (const Metric& metric : kMetrics) {
    if (!comparison.methods.back().means.contains(metric.name)) continue;
    heading += fmt::format("<th>{}</th>", title_of(metric));
    for (std::size_t n = 0; n < cells.size(); ++n)
      cells[n] += fmt::format("<td>{}</td>", shown(Scores{comparison.methods[n].means}[metric.name],
                                                   metric.name == "seconds" ? 1 : metric.decimals));
  }
  std::string rows;
  for (std::size_t n = 0; n < cells.size(); ++n) {
    const std::string& name = comparison.methods[n].name;
    rows += fmt::format("<tr><td>{}{}</td>{}</tr>\n", titles.at(name),
                        name == comparison.chosen() ? ", as predict does" : "", cells[n]);
  }
  return fmt::format(
      "<section class=\"card comparison\"><table>\n<thead><tr><th>On "
      "{}</th>{}</tr></thead>\n<tbody>\n{}</tbody></table></section>\n",
      counted(comparison.pairs, "validation pair"), heading, rows);
}

std::string leading_charts_html(const std::vector<MetricsRow>& rows) {
  std::string html = "<div class=\"charts leading\">\n";
  for (const Metric& metric : kLeadingMetrics) {
    html += chart_html(std::string(metric.title), curves_of(rows, metric.logged_as));
  }
  return html + "</div>\n";
}

std::string other_charts_html(const std::vector<MetricsRow>& rows) {
  std::set<std::string> names;
  for (const MetricsRow& row : rows) {
    for (const auto& [name, value] : row.metrics) {
      // A weighted loss is its twin's curve at another scale.
      if (!name.ends_with("_weighted")) names.insert(name);
    }
  }
  for (const Metric& metric : kLeadingMetrics) names.erase(std::string(metric.logged_as));
  std::string html = "<div class=\"charts\">\n";
  for (const std::string& name : names) html += chart_html(name, curves_of(rows, name));
  return html + "</div>\n";
}

}  // namespace

std::string title_of(const Metric& metric) {
  if (!metric.title.empty()) return std::string(metric.title);
  std::string words(metric.name);
  std::ranges::replace(words, '_', ' ');
  words[0] = static_cast<char>(std::toupper(words[0]));
  return words;
}

void write_run_report(const std::filesystem::path& path, const RunReport& report) {
  const int epochs = report.rows.empty() ? 0 : report.rows.back().epoch;
  const std::string pictures = scene_html(0, report.views_title, report.views_json);
  const std::string body = fmt::format(
      "{}<main class=\"run\">\n{}{}{}{}<section class=\"card config\"><h2>Config</h2>"
      "<pre>{}</pre></section>\n</main>\n",
      headlines_html(run_headlines(report, epochs)) +
          (report.comparison ? comparison_html(*report.comparison) : ""),
      leading_charts_html(report.rows), pictures.empty() ? "" : viewer_html(), pictures,
      other_charts_html(report.rows), html_text(report.config));
  write_page(path, {"Training run " + report.name, report.hardware, body,
                    epochs < report.planned_epochs ? kRefreshSeconds : 0});
}

void RunPage::on_start(const RunPlan& plan, Position) {
  plan_ = &plan;
  report_ = {.name = plan.folder.path.filename(),
             .config = to_yaml(plan.lasting_config()),
             .hardware = plan.environment,
             .planned_epochs = plan.recipe.train.epochs,
             .pairs_per_epoch = plan.steps_per_epoch() * plan.recipe.train.batch_size};
}

void RunPage::on_snapshot(const Snapshot& snapshot) {
  report_.views_json = scene_of(snapshot.pair, snapshot.registration,
                                {.has_sides = has_geometry(plan_->training.scan_files(0))})
                           .json(Detail::slices);
  report_.views_title =
      fmt::format("A {} pair as the network sees it, after epoch {}",
                  plan_->validation ? "validation" : "training", snapshot.position.epochs);
}

void RunPage::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>& history) {
  constexpr std::chrono::seconds kLeastPeriod{5};
  const auto now = std::chrono::steady_clock::now();
  if (now < next_refresh_ && rows[0].epoch < report_.planned_epochs) return;
  next_refresh_ = now + kLeastPeriod;
  report_.rows = history;
  write();
}

void RunPage::on_comparison(const Comparison& comparison) {
  report_.rows = read_metrics(plan_->folder.metrics(), report_.planned_epochs);
  report_.comparison = comparison;
  write();
}

void RunPage::write() {
  try {
    write_run_report(plan_->folder.report(), report_);
  } catch (const RunError& error) {
    log_warning("{}\n  the run goes on without refreshing its report", error.what());
  }
}

}  // namespace voxwarp
