#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/prediction/prediction.h"
#include "engine/prediction/result_folder.h"
#include "report/pages/html.h"

namespace voxwarp {

struct PredictionReport {
  std::string method_description;
  std::vector<PairRecord> pairs;
  /// For each pair, a file that holds what pair_views_json() gave.
  std::vector<std::filesystem::path> views_files;
  /// Their causes are left to the log, because they name files.
  std::vector<std::string> failed_ids;
};

/// The means over all the pairs, for the figures that any of them has.
std::vector<Headline> prediction_headlines(const std::vector<PairRecord>& pairs);

/// The page names no file. Its table starts with the doubtful pairs, and among those and the rest
/// with the worst. The first 500 have pictures.
void write_prediction_report(const std::filesystem::path& path, const PredictionReport& report);

constexpr std::string_view kReportFile = "report.html";

/// Keeps each pair's pictures in its folder, and in the end gathers them into report.html.
class PredictionPage final : public PredictionObserver {
 public:
  /// `plan` must outlive it.
  PredictionPage(const PredictionPlan& plan, std::string method_description)
      : plan_(plan), method_description_(std::move(method_description)) {}

  Paths pair_files(const PairTask& task) const override;
  Paths summary_files() const override { return {plan_.folder / kReportFile}; }
  void on_pair(const PairTask& task, const Pair& pair, const Registration& registration, Device&,
               PairOutput& output) const override;
  void on_summary(const PredictionOutcome& outcome) override;

 private:
  const PredictionPlan& plan_;
  std::string method_description_;
};

}  // namespace voxwarp
