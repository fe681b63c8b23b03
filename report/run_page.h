#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/training/comparison.h"
#include "engine/training/run_folder.h"
#include "engine/training/trainer.h"

namespace voxwarp {

/// For a table of methods or runs, which also has metrics that a prediction's page leaves out.
std::string title_of(const Metric& metric);

struct RunReport {
  std::string name;
  /// YAML.
  std::string config;
  /// One line on the build and the devices.
  std::string hardware;
  int planned_epochs = 0;
  int pairs_per_epoch = 0;
  std::vector<MetricsRow> rows;
  /// From Scene::json(), with a title that says which pair it is; empty for no pictures.
  std::string views_json;
  std::string views_title;
  std::optional<Comparison> comparison;
};

/// Until the last epoch has its rows, a browser that shows the page reads it again now and then.
void write_run_report(const std::filesystem::path& path, const RunReport& report);

/// Keeps report.html up to date.
class RunPage final : public RunObserver {
 public:
  void on_start(const RunPlan& plan, Position) override;
  void on_snapshot(const Snapshot& snapshot) override;
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>& history) override;

  void on_comparison(const Comparison& comparison) override;

 private:
  void write();

  const RunPlan* plan_ = nullptr;
  RunReport report_;
  std::chrono::steady_clock::time_point next_refresh_;
};

}  // namespace voxwarp
