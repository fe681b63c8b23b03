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

/// The empty viewer. It shows what the next two put anywhere in the page, number 0 first.
std::string viewer_html();

/// `scene_json` is from Scene::json().
std::string scene_html(int number, std::string_view title, std::string_view scene_json);
/// `html` goes beside the pictures. A click on a row with a data-label shows that contour alone.
std::string details_html(int number, std::string_view html);

/// A cell of a table that a click on its heading sorts by this value.
std::string cell_html(double value, int decimals);
/// `headings` are plain text, and `rows` are HTML. Nothing if there are no rows.
std::string table_html(std::string_view title, const std::vector<std::string>& headings,
                       std::string_view rows);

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
    /// An epoch or a frame.
    int step = 0;
    double value = 0;
  };

  std::string name;
  /// A class of report.css: "train", "valid", or "run-" and a number below kRunColours.
  std::string colour = name;
  /// In order, and finite.
  std::vector<Point> points;
};

/// A figure with `curves` on common axes, as SVG. Nothing if they have no point.
/// The legend has the last value of each, if the steps are epochs.
std::string chart_html(const std::string& title, const std::vector<Curve>& curves,
                       std::string_view step_name = "epoch");

}  // namespace voxwarp
