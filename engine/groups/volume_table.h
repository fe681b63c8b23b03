// volumes.csv: how large each structure is in each scan.
#pragma once

#include "engine/prediction/prediction.h"

namespace voxwarp {

constexpr std::string_view kVolumesFile = "volumes.csv";
/// Among a label's scores.
constexpr std::string_view kVolumeColumn = "volume_mm3";

/// For each id but 0, the sum of `values` over its voxels; without `values`, their number.
std::map<LabelId, double> sums_by_label(const Image& label_map, const Image* values = nullptr);

/// Writes the table from the records, whose labels have the volumes among their scores.
class VolumeTable final : public PredictionObserver {
 public:
  /// `plan` must outlive it.
  explicit VolumeTable(const PredictionPlan& plan) : plan_(plan) {}

  Paths summary_files() const override { return {plan_.folder / kVolumesFile}; }
  /// Measures the fixed scan's structures in the moving scan, by their Jacobian. Unlike a count of
  /// voxels, that shows a change of any size.
  void on_pair(const PairTask&, const Pair& pair, const Registration& registration, Device& device,
               PairOutput& output) const override;
  void on_summary(const PredictionOutcome& outcome) override;

 private:
  const PredictionPlan& plan_;
};

}  // namespace voxwarp
