#include "report/series_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "data/statistics.h"
#include "engine/groups/confounds.h"
#include "report/pages/details.h"
#include "report/pages/html.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

const std::vector<double>& column(const SeriesSummary& series, const std::string& name) {
  return std::ranges::find(series.confounds, name, &Confound::name)->values;
}

/// One curve for each of the `columns`, with its name in the legend.
std::string plot_html(const SeriesSummary& series, const std::string& title,
                      const std::vector<std::array<std::string, 2>>& columns, double factor = 1) {
  std::vector<Curve> curves;
  for (const auto& [name, legend] : columns) {
    Curve curve{legend, fmt::format("run-{}", curves.size())};
    const std::vector<double>& values = column(series, name);
    for (int n = 0; n < std::ssize(values); ++n) {
      if (std::isfinite(values[n])) curve.points.push_back({n, factor * values[n]});
    }
    curves.push_back(std::move(curve));
  }
  return chart_html(title, curves, "frame");
}

std::string plots_html(const SeriesSummary& series) {
  const auto by_axis = [](const std::string& name) -> std::vector<std::array<std::string, 2>> {
    return {{name + "_x", "x, right"}, {name + "_y", "y, front"}, {name + "_z", "z, up"}};
  };
  return "<div class=\"charts\">" + plot_html(series, "Shift (mm)", by_axis("trans")) +
         plot_html(series, "Turn (degrees)", by_axis("rot"), 180 / std::numbers::pi) +
         plot_html(series, "Framewise displacement (mm)", {{"framewise_displacement", ""}}) +
         plot_html(series, "Standardised DVARS", {{"std_dvars", ""}}) + "</div>\n";
}

}  // namespace

void write_series_report(const std::filesystem::path& path, const SeriesSummary& series) {
  std::string rows;
  int doubtful = 0;
  for (std::size_t n = 0; n < series.frames.size(); ++n) {
    const std::string doubts = doubts_html(series.frames[n].scores);
    if (doubts.empty()) continue;
    rows += fmt::format("<tr><td>{}</td><td>{}</td></tr>", n, doubts);
    ++doubtful;
  }
  const auto outliers = std::ranges::count_if(
      series.confounds, [](const Confound& own) { return own.name.starts_with("motion_outlier"); });
  const Statistics framewise(column(series, "framewise_displacement"));
  const std::string of_all = "of " + counted(series.frames.size(), "frame");
  const std::vector<Headline> headlines{{"Framewise displacement (mm)", shown(framewise.mean(), 2),
                                         shown(framewise.quantile(1), 2) + " at most"},
                                        {"Outliers", std::to_string(outliers), of_all},
                                        {"Doubtful or failed", std::to_string(doubtful), of_all}};
  const Registration furthest{.transform = series.transform};
  write_page(
      path,
      {"Motion correction of " + counted(series.frames.size(), "frame"), "",
       headlines_html(headlines) + plots_html(series) + viewer_html() +
           scene_html(0,
                      fmt::format("Frame {}, which had moved most, on the mean", series.furthest),
                      scene_of(series.pair, furthest).json(Detail::whole)) +
           details_html(0, table_html("Doubtful frames", {"Frame", "Why"}, rows)) + R"(<footer>
Shifts and turns are those of confounds.tsv, from the reference frame. An outlier has a framewise
displacement above 0.5 mm or a standardised DVARS above 1.5, or could not be placed. DVARS measures
how much the corrected signal changes from one frame to the next, and is near 1 without artefacts.
</footer>
)"});
}

}  // namespace voxwarp
