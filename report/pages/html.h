// What the reports have in common. Each is one file that asks the network for nothing.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

// The files in this folder, by way of Assets.cmake.
extern const char* const kReportStyle;
extern const char* const kViewerScript;
extern const char* const kTableScript;

/// Safe as an element's text and inside a quoted attribute.
std::string html_text(std::string_view text);

/// A figure with this many decimals, or a dash for NaN.
std::string shown(double value, int decimals);

/// One of the few figures at the top of a report. All three are plain text.
struct Headline {
  std::string name;
  std::string value;
  std::string note;
};

std::string headlines_html(const std::vector<Headline>& headlines);

/// The empty viewer, which shows the pictures that pictures_html() puts anywhere in the page.
std::string viewer_html();
/// `views_json` is from pair_views_json(). The page shows the lowest `number` first.
std::string pictures_html(int number, std::string_view title, std::string_view views_json);

struct Page {
  /// Plain text.
  std::string title;
  std::string subtitle;
  /// HTML.
  std::string body;
  /// Seconds after which a browser reads the file again; zero for never.
  int refresh_seconds = 0;
};

/// Atomic.
void write_page(const std::filesystem::path& path, const Page& page);

constexpr std::size_t kRunColours = 8;

struct Curve {
  struct Point {
    int epoch = 0;
    double value = 0;
  };

  std::string name;
  /// A class of report.css: "train", "valid", or "run-" and a number below kRunColours.
  std::string colour = name;
  /// In order of epoch, and finite.
  std::vector<Point> points;
};

/// A figure with `curves` on common axes, as SVG. Nothing if they have no point.
std::string chart_html(const std::string& title, const std::vector<Curve>& curves);

}  // namespace voxwarp
