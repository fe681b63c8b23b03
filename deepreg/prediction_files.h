#pragma once

#include "engine/prediction/observer.h"

namespace voxwarp {

/// The files that DeepReg's predict writes: pair_<indices>/ with each pair on the network's grids,
/// and three tables.
class DeepRegFiles final : public PredictionObserver {
 public:
  /// `folder` is <log_dir>/<exp_name>/test, whichever split it is. For label maps, label_<n> holds
  /// the mask of label_ids[n]; they are empty for masks and stacks.
  DeepRegFiles(std::filesystem::path folder, const SavedVolumes& saved, std::vector<int> label_ids)
      : folder_(std::move(folder)), saved_(saved), label_ids_(std::move(label_ids)) {}

  Paths pair_files(const PairTask& task) const override;
  Paths summary_files() const override;
  void on_pair(const PairTask& task, const Pair& pair, const Registration& registration,
               Device& device, PairOutput& output) const override;
  void on_summary(const PredictionOutcome& outcome) override;

 private:
  std::filesystem::path folder_of(const PairTask& task) const;
  void save(const std::filesystem::path& folder, const std::string& name, const Image& image,
            StagedFiles& files) const;

  std::filesystem::path folder_;
  SavedVolumes saved_;
  std::vector<int> label_ids_;
};

}  // namespace voxwarp
