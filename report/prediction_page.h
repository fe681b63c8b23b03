#pragma once

#include "engine/prediction/prediction.h"
#include "report/pages/html.h"

namespace voxwarp {

/// The means over all the pairs, for the figures that apply, and how many are doubtful.
std::vector<Headline> prediction_headlines(const std::vector<PairRecord>& pairs,
                                           std::string_view noun = "pair");

/// Keeps each pair's pictures in its folder, and in the end gathers them into report.html, which
/// names no file.
class PredictionPage final : public PredictionObserver {
 public:
  /// `plan` must outlive it. The title goes on with the number of pairs.
  PredictionPage(const PredictionPlan& plan, std::string method_description,
                 std::string title = "Registration")
      : plan_(plan), method_description_(std::move(method_description)), title_(std::move(title)) {}

  Paths pair_files(const PairTask& task) const override;
  Paths summary_files() const override { return {plan_.folder / kReportFile}; }
  void on_pair(const PairTask& task, const Pair& pair, const Registration& registration, Device&,
               PairOutput& output) const override;
  void on_summary(const PredictionOutcome& outcome) override;

 private:
  const PredictionPlan& plan_;
  std::string method_description_;
  std::string title_;
};

}  // namespace voxwarp
