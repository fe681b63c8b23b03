
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/pages/html.h"

namespace voxwarp {
namespace {

struct Axis {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  double percent(double value) const { return 100 * (value - low) / (high - low); }
  /// 1, 2 or 5 times a power of ten, for about five ticks.
  double tick_step() const {
    const double least = (high - low) / 6;
    const double power = std::pow(10, std::floor(std::log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
  }
  std::vector<double> ticks(double step) const {
    std::vector<double> values;
    for (auto n = std::lround(std::ceil(low / step)); static_cast<double>(n) * step <= high; ++n) {
      values.push_back(static_cast<double>(n) * step);
    }
    return values;
  }
};

std::string axes_svg(const Axis& epochs, const Axis& values, std::string_view step_name) {
  std::string svg =
      fmt::format(R"(<text x="50%" y="100%" dy="31" text-anchor="middle">{}</text>)", step_name);
  for (const double value : values.ticks(values.tick_step())) {
    svg += fmt::format(R"(<line x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                       R"(<text x="-8" y="{0:.2f}%" dy="4" text-anchor="end">{1:.5g}</text>)",
                       100 - values.percent(value), value);
  }
  for (const double epoch : epochs.ticks(std::max(epochs.tick_step(), 1.0))) {
    svg += fmt::format(R"(<text x="{:.2f}%" y="100%" dy="17" text-anchor="middle">{:.0f}</text>)",
                       epochs.percent(epoch), epoch);
  }
  return svg;
}

std::string curve_svg(const Curve& curve, const Axis& epochs, const Axis& values) {
  constexpr std::size_t kMostDots = 30;
  std::string line;
  std::string dots;
  for (const Curve::Point& point : curve.points) {
    const double x = epochs.percent(point.step);
    const double y = 100 - values.percent(point.value);
    line += fmt::format("{:.2f},{:.2f} ", x, y);
    if (curve.points.size() > kMostDots) continue;
    dots += fmt::format(
        R"(<circle cx="{:.2f}%" cy="{:.2f}%" r="2.5"><title>{}:  {:.4g}</title></circle>)", x, y,
        point.step, point.value);
  }
  // The line is stretched to the figure's size, and the text and dots are not.
  return fmt::format(R"(<g class="curve {}"><svg viewBox="0 0 100 100" preserveAspectRatio="none">)"
                     R"(<polyline points="{}"/></svg>{}</g>)",
                     html_text(curve.colour), line, dots);
}

}  // namespace

std::string chart_html(const std::string& title, const std::vector<Curve>& curves,
                       std::string_view step_name) {
  Axis epochs;
  Axis values;
  for (const Curve& curve : curves) {
    for (const Curve::Point& point : curve.points) {
      epochs.include(point.step);
      values.include(point.value);
    }
  }
  if (epochs.low > epochs.high) return {};
  if (epochs.low == epochs.high) epochs = {epochs.low - 1, epochs.high + 1};
  const double span = std::max(values.high - values.low, 1e-2 * std::abs(values.high));
  const double margin = span > 0 ? span / 20 : 1;
  values = {values.low - margin, values.high + margin};

  std::string legend;
  std::string svg = axes_svg(epochs, values, step_name);
  for (const Curve& curve : curves) {
    if (curve.points.empty()) continue;
    const std::string last =
        step_name == "epoch" ? fmt::format(" {:.4g}", curve.points.back().value) : "";
    if (!curve.name.empty())
      legend += fmt::format(R"(<span><i class="curve {}"></i>{}{}</span>)", html_text(curve.colour),
                            html_text(curve.name), last);
    svg += curve_svg(curve, epochs, values);
  }
  return fmt::format(R"(<figure class="card"><figcaption><h2>{}</h2><span class="legend">{}</span>)"
                     R"(</figcaption><div class="plot"><svg role="img">{}</svg></div></figure>)"
                     "\n",
                     html_text(title), legend, svg);
}

}  // namespace voxwarp
