#pragma once

#include "engine/groups/segmentation.h"

namespace voxwarp {

/// As PredictionPage, for scans that are labelled from atlases.
class SegmentationPage final : public PredictionObserver {
 public:
  /// `plan` must outlive it.
  SegmentationPage(const PredictionPlan& plan, std::string method_description)
      : plan_(plan), method_description_(std::move(method_description)) {}

  static void on_scan(const PairTask& task, const Scan& scan, const FusedLabels& fused,
                      PairOutput& output);

  Paths pair_files(const PairTask& task) const override;
  Paths summary_files() const override { return {plan_.folder / kReportFile}; }
  void on_summary(const PredictionOutcome& outcome) override;

 private:
  const PredictionPlan& plan_;
  std::string method_description_;
};

}  // namespace voxwarp
