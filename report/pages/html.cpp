#include "report/pages/html.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "data/io/atomic_file.h"

namespace voxwarp {

std::string html_text(std::string_view text) {
  static const std::map<char, std::string> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string escaped;
  for (const char c : text) escaped += entities.contains(c) ? entities.at(c) : std::string(1, c);
  return escaped;
}

std::string shown(double value, int decimals) {
  return std::isnan(value) ? "–" : fmt::format("{:.{}f}", value, decimals);
}

std::string headlines_html(const std::vector<Headline>& headlines) {
  std::string html = "<dl class=\"headlines\">\n";
  for (const Headline& headline : headlines) {
    html +=
        fmt::format("<div><dt>{}</dt><dd>{}</dd><dd class=\"note\">{}</dd></div>\n",
                    html_text(headline.name), html_text(headline.value), html_text(headline.note));
  }
  return html + "</dl>\n";
}

std::string viewer_html() {
  return R"(<section id="viewer" class="card">
<div class="stage">
<div class="controls"><h2 id="viewer-title"></h2><div id="modes" role="group" aria-label="what to show"></div></div>
<div id="views"><noscript>The pictures need JavaScript.</noscript></div>
<div id="options" class="controls"></div>
<p id="legend" class="legend"></p>
<p id="hints" class="hints"></p>
</div>
<aside id="details"></aside>
</section>
)";
}

std::string scene_html(int number, std::string_view title, std::string_view scene_json) {
  // The JSON comes from a file, and must not be able to end its element.
  if (scene_json.empty() || scene_json.find('<') != std::string_view::npos) return {};
  return fmt::format(
      "<script type=\"application/json\" id=\"scene-{}\" data-title=\"{}\">{}</script>\n", number,
      html_text(title), scene_json);
}

// As a script, which a browser does not parse until it is shown.
std::string details_html(int number, std::string_view html) {
  return fmt::format("<script type=\"text/html\" id=\"details-{}\">{}</script>\n", number, html);
}

std::string cell_html(double value, int decimals) {
  if (std::isnan(value)) return "<td>–</td>";
  return fmt::format("<td data-value=\"{:.6g}\">{}</td>", value, shown(value, decimals));
}

std::string table_html(std::string_view title, const std::vector<std::string>& headings,
                       std::string_view rows) {
  if (rows.empty()) return {};
  std::string html = fmt::format("<h3>{}</h3><table class=\"sorts\"><thead><tr>", html_text(title));
  for (const std::string& heading : headings)
    html += fmt::format("<th><button>{}</button></th>", html_text(heading));
  return fmt::format("{}</tr></thead><tbody>{}</tbody></table>\n", html, rows);
}

void write_page(const std::filesystem::path& path, const Page& page) {
  const std::string refresh =
      page.refresh_seconds > 0
          ? fmt::format("<meta http-equiv=\"refresh\" content=\"{}\">\n", page.refresh_seconds)
          : "";
  write_file_atomically(path, fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
{0}<title>{1} · voxwarp</title>
<style>
{2}</style>
</head>
<body>
<header><h1>{1}</h1><p>{3}</p><span class="brand">voxwarp</span></header>
{4}<script>
{5}</script>
</body>
</html>
)",
                                          refresh, html_text(page.title), kReportStyle,
                                          html_text(page.subtitle), page.body, kViewerScript));
}

}  // namespace voxwarp
