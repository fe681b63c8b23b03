// Everything that is measured of a registration, in training or afterwards. The columns of every
// table, the reports and the choice of the best epoch all come from here.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace voxwarp {

enum class Better { lower, higher };

struct Metric {
  std::string_view name;
  /// Its column in a run's metrics.csv, where it is measured on the network's grid; empty if
  /// training leaves it out.
  std::string_view logged_as;
  /// Whether a prediction's metrics.csv has it, measured on the fixed scan's own grid.
  bool is_scored = false;
  /// Whether that is also done for the pair as it started.
  bool has_before = false;
  bool is_per_label = false;
  Better better = Better::lower;
  /// For reports, which leave out a metric that has none.
  std::string_view title;
  int decimals = 3;
  /// Whether it says nothing of a linear map.
  bool describes_field = false;

  /// A unit stays at the end.
  std::string name_before() const {
    return std::string(name).insert(std::min(name.find("_mm"), name.size()), "_before");
  }
  bool prefers(double value, double to) const {
    return better == Better::higher ? value > to : value < to;
  }
};

/// In the order of the columns.
inline constexpr auto kMetrics = std::to_array<Metric>({
    {.name = "dice",
     .logged_as = "metric/dice_binary",
     .is_scored = true,
     .has_before = true,
     .is_per_label = true,
     .better = Better::higher,
     .title = "Dice"},
    {.name = "soft_dice", .logged_as = "metric/dice_float", .better = Better::higher},
    {.name = "centroid_distance_voxels", .logged_as = "metric/tre"},
    {.name = "fixed_label_share", .logged_as = "metric/foreground_label"},
    {.name = "warped_label_share", .logged_as = "metric/foreground_pred"},
    {.name = "hd95_mm",
     .is_scored = true,
     .is_per_label = true,
     .title = "HD95 (mm)",
     .decimals = 2},
    {.name = "tre_mm", .is_scored = true, .has_before = true, .title = "TRE (mm)", .decimals = 2},
    {.name = "mean_displacement_voxels", .logged_as = "metric/mean_displacement"},
    {.name = "folded_percent", .logged_as = "metric/folded_percent", .is_scored = true},
    {.name = "folded_strict_percent",
     .is_scored = true,
     .title = "Folded (%)",
     .describes_field = true},
    {.name = "sd_log_jacobian",
     .is_scored = true,
     .title = "SD log Jacobian",
     .describes_field = true},
    {.name = "correlation", .is_scored = true, .has_before = true, .better = Better::higher},
    {.name = "mean_squared_difference"},
    {.name = "inverse_residual_voxels", .is_scored = true, .title = "Inverse error (voxels)"},
    {.name = "seconds", .is_scored = true},
    {.name = "local_correlation", .is_scored = true, .has_before = true, .better = Better::higher},
    {.name = "overlap_percent", .is_scored = true, .better = Better::higher},
    {.name = "volume_ratio", .is_scored = true},
    {.name = "agreement", .is_scored = true, .better = Better::higher, .title = "Agreement"},
    {.name = "confirmed_percent",
     .is_scored = true,
     .better = Better::higher,
     .title = "Confirmed (%)",
     .decimals = 0},
    {.name = "expected_error_mm", .is_scored = true, .title = "Expected error (mm)", .decimals = 2},
    {.name = "novelty", .is_scored = true},
});

/// Stands for every column of a run that is no metric: the losses and their sum.
inline constexpr Metric kLoss{.name = "loss", .logged_as = "loss", .title = "Loss"};

/// A name that the table lacks does not compile.
consteval const Metric& metric_named(std::string_view name) {
  std::size_t row = 0;
  while (kMetrics.at(row).name != name) ++row;
  return kMetrics[row];
}

inline const Metric& metric_logged_as(std::string_view column) {
  const auto found = std::ranges::find(kMetrics, column, &Metric::logged_as);
  return found == kMetrics.end() ? kLoss : *found;
}

}  // namespace voxwarp
