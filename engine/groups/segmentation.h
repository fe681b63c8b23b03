// `voxwarp segment`: each atlas is registered to a scan, and their labels are fused there.
#pragma once

#include "engine/groups/label_fusion.h"
#include "engine/prediction/prediction.h"

namespace voxwarp {

struct TrainedNetwork;

constexpr std::string_view kLabelFile = "label.nii.gz";
constexpr std::string_view kConfidenceFile = "confidence.nii.gz";

struct Atlases {
  /// Reads them all once, so that any fault is an InputError before the work begins.
  static Atlases in_folder(const std::filesystem::path& folder);

  std::vector<ScanFiles> scans;
  std::vector<std::string> names;
  /// Of all their labels, in rising order.
  std::vector<LabelId> ids;
  /// Every file that is read.
  Paths files() const;
};

/// A task for each image, which is its fixed scan.
PredictionPlan plan_segmentation(const Paths& images, const Atlases& atlases,
                                 const std::filesystem::path& folder);

struct SegmentationMethod {
  Atlases atlases;
  RegisterOptions options;
  /// In place of those options, if there is one.
  const TrainedNetwork* network = nullptr;

  std::string description() const;
};

struct SegmentationHooks {
  /// Both on the thread of the replica that has the scan.
  std::function<void()> on_atlas;
  std::function<void(const PairTask&, const Scan&, const FusedLabels&, PairOutput&)> on_scan;
};

/// As run_tasks(). A record has each label's volume and confidence, and a stage for each atlas. An
/// atlas that is not found to correspond is left out, unless all are: then the scan has failed.
PredictionOutcome run_segmentation(const PredictionPlan& plan, const SegmentationMethod& method,
                                   Job& job, PredictionObservers observers,
                                   const SegmentationHooks& hooks);

}  // namespace voxwarp
