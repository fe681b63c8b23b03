#include "report/pages/details.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/groups/volume_table.h"
#include "engine/metrics/metric_table.h"
#include "engine/metrics/verdict.h"
#include "report/pages/html.h"

namespace voxwarp {

std::string doubts_html(const Scores& scores) {
  std::string html = scores.has_failed() ? "<mark>failed</mark>" : "";
  for (const std::string& doubt : scores.doubts()) html += fmt::format("<mark>{}</mark>", doubt);
  return html;
}

std::string verdict_html(const Scores& scores) {
  if (scores.doubts().empty()) return "<p class=\"verdict\">Verdict: <b class=\"ok\">ok</b></p>";
  return fmt::format(R"(<p class="verdict">Verdict: {}</p><p class="advice">What to do: {}.</p>)",
                     doubts_html(scores), html_text(advice_on(scores)));
}

std::string stages_html(const std::vector<StageRecord>& stages) {
  if (stages.empty()) return {};
  const Metrics& last = stages.back().figures;
  const Metric& metric = last.contains("dice")     ? metric_named("dice")
                         : last.contains("tre_mm") ? metric_named("tre_mm")
                                                   : metric_named("agreement");
  std::string rows;
  double before = NAN;
  for (const StageRecord& stage : stages) {
    const double value = Scores{stage.figures}[metric.name];
    const double change = value - std::exchange(before, value);
    rows += fmt::format("<tr><td>{}</td><td>{}</td>{}<td>{}</td></tr>", html_text(stage.name),
                        html_text(stage.image_loss), cell_html(value, metric.decimals),
                        !stage.was_kept      ? "not kept"
                        : std::isnan(change) ? ""
                                             : fmt::format("{:+.{}f}", change, metric.decimals));
  }
  return table_html("Stages", {"Stage", "Loss", std::string(metric.title), "Change"}, rows);
}

std::string structures_html(const Scores& scores, const LabelNames& names) {
  struct Column {
    std::string name;
    std::string_view title;
    int decimals;
  };
  std::vector<Column> columns{{metric_named("dice").name_before(), "Before", 2},
                              {"dice", "Dice", 3},
                              {"hd95_mm", "HD95", 1},
                              {std::string(kVolumeColumn), "mm³", 0},
                              {"confidence", "Confidence", 2}};
  std::erase_if(columns, [&](const Column& column) { return std::isnan(scores[column.name]); });
  std::vector<std::string> headings{"Structure"};
  for (const Column& column : columns) headings.emplace_back(column.title);
  std::string rows;
  for (const auto& [id, metrics] : scores.labels) {
    rows += fmt::format(R"(<tr data-label="{0}" tabindex="0"><td><i></i>{0} {1}</td>)", id,
                        html_text(name_of_label(names, id)));
    for (const Column& column : columns)
      rows += cell_html(Scores{metrics}[column.name], column.decimals);
    rows += "</tr>";
  }
  return table_html("Structures", headings, rows);
}

}  // namespace voxwarp
