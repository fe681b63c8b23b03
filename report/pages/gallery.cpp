#include "report/pages/gallery.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "report/pages/details.h"
#include "report/pages/html.h"

namespace voxwarp {
namespace {

constexpr std::array<std::string_view, 2> kSceneFiles{".slices.json", ".volumes.json"};
constexpr std::size_t kMostBytesOfVolumes = 14'000'000;
constexpr std::size_t kMostBytes = 45'000'000;

std::string heading_html(const std::vector<Metric>& metrics, std::string_view noun) {
  std::string html = fmt::format("<thead><tr><th><button>{}</button></th>", noun);
  for (const Metric& metric : metrics) {
    if (metric.has_before) html += fmt::format("<th><button>{} before</button></th>", metric.title);
    const char* order =
        metric.better == Better::higher ? " aria-sort=\"ascending\"" : " aria-sort=\"descending\"";
    html += fmt::format("<th{}><button>{}</button></th>", &metric == &metrics[0] ? order : "",
                        metric.title);
  }
  return html + "</tr></thead>\n";
}

std::string row_html(int number, const PairRecord& pair, const std::vector<Metric>& metrics) {
  std::string html = fmt::format(
      R"(<tr data-scene="{0}" tabindex="0"><td data-text="{1}"><span>{1}</span>{2}</td>)", number,
      html_text(pair.id), doubts_html(pair.scores));
  for (const Metric& metric : metrics) {
    if (metric.has_before) html += cell_html(pair.scores[metric.name_before()], metric.decimals);
    html += cell_html(pair.scores[metric.name], metric.decimals);
  }
  return html + "</tr>\n";
}

std::string scene_json(const Exhibit& exhibit, Detail detail) {
  std::ostringstream text;
  text << std::ifstream(scene_files(exhibit.folder)[static_cast<int>(detail)]).rdbuf();
  return text.str();
}

}  // namespace

Paths scene_files(const std::filesystem::path& folder) {
  return {folder / kSceneFiles[0], folder / kSceneFiles[1]};
}

void save_scene(const Scene& scene, PairOutput& output) {
  for (const Detail detail : {Detail::slices, Detail::whole})
    write_file_atomically(output.add(kSceneFiles[static_cast<int>(detail)]), scene.json(detail));
}

std::string gallery_html(std::vector<Exhibit> exhibits, const std::vector<Metric>& metrics,
                         std::string_view noun) {
  if (exhibits.empty()) return {};
  const Metric& ranking = metrics.empty() ? kMetrics[0] : metrics[0];
  std::ranges::stable_sort(exhibits, {}, [&](const Exhibit& exhibit) {
    const Scores& scores = exhibit.record->scores;
    const double value = scores[ranking.name] * (ranking.better == Better::higher ? 1 : -1);
    return std::pair(scores.doubts().empty(), std::isnan(value) ? HUGE_VAL : value);
  });
  std::string rows;
  std::string scenes;
  for (int n = 0; n < std::ssize(exhibits); ++n) {
    const Exhibit& exhibit = exhibits[n];
    rows += row_html(n, *exhibit.record, metrics);
    if (scenes.size() > kMostBytes) continue;
    const Detail detail = scenes.size() < kMostBytesOfVolumes ? Detail::whole : Detail::slices;
    scenes += scene_html(n, exhibit.record->id, scene_json(exhibit, detail)) +
              details_html(n, verdict_html(exhibit.record->scores) + exhibit.details);
  }
  const std::string table = fmt::format(
      "<div class=\"card scrolls\"><table id=\"pairs\" class=\"sorts\">\n{}<tbody>\n{}</tbody>"
      "</table></div>\n",
      heading_html(metrics, noun), rows);
  return fmt::format("<main class=\"pairs\">\n{}{}</main>\n{}", exhibits.size() > 1 ? table : "",
                     viewer_html(), scenes);
}

std::string failures_html(const std::vector<std::string>& ids) {
  if (ids.empty()) return {};
  return fmt::format(
      "<p class=\"failures\">Stopped by an error, and left out of every figure: {}</p>\n",
      html_text(fmt::to_string(fmt::join(ids, ", "))));
}

}  // namespace voxwarp
