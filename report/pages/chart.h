#pragma once

#include <string>
#include <vector>

namespace voxwarp {

struct Curve {
  struct Point {
    int epoch = 0;
    double value = 0;
  };

  /// "train" or "valid", which also picks its colour.
  std::string split;
  /// In order of epoch, and finite.
  std::vector<Point> points;
};

/// A figure with `curves` on common axes, as SVG. Nothing if they have no point.
std::string chart_html(const std::string& title, const std::vector<Curve>& curves);

}  // namespace voxwarp
