#pragma once

#include "engine/prediction/observer.h"
#include "report/pages/prediction_report.h"

namespace voxwarp {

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
