// DeepReg's way to say what predict works on: a split of the config's dataset.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>
#include <vector>

#include "data/dataset/dataset_options.h"
#include "engine/metrics/metric_table.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/prediction.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// A split's `pairs` takes precedence over its `dir`, but not over a `dir` that was given later.
void prefer_later_folders(const Setting& earlier, Setting& later);

/// Gives `plan` the split's pairs. Returns the preprocessing, in which the split settles what the
/// options leave open.
Preprocessing plan_split(SplitName name, const DatasetOptions& options, int threads,
                         PredictionPlan& plan);

// The three tables that DeepReg's predict writes.

constexpr std::array<std::string_view, 3> kDeepRegTables = {
    "metrics.csv", "metrics_stats_per_label.csv", "metrics_stats_overall.csv"};

/// DeepReg's name for a metric, which it measures on the network's grid.
struct DeepRegColumn {
  std::string_view name;
  const Metric& metric;
};
inline constexpr std::array<DeepRegColumn, 3> kDeepRegColumns{
    {{"image_ssd", metric_named("mean_squared_difference")},
     {"label_binary_dice", metric_named("dice")},
     {"label_tre", metric_named("centroid_distance_voxels")}}};

struct DeepRegPair {
  std::vector<int> indices;
  /// By those names, with `label_index`, which is -1 for a pair without labels.
  std::vector<Metrics> rows;
};

void write_deepreg_tables(const std::filesystem::path& folder,
                          const std::vector<DeepRegPair>& pairs);

/// The files that DeepReg's predict writes: pair_<indices>/ with each pair on the network's grids,
/// and three tables.
class DeepRegFiles final : public PredictionObserver {
 public:
  /// `folder` is <log_dir>/<exp_name>/test, whichever split it is. For label maps, label_<n> holds
  /// the mask of label_ids[n]; they are empty for masks and stacks.
  DeepRegFiles(std::filesystem::path folder, const SavedVolumes& saved,
               std::vector<LabelId> label_ids)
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
  std::vector<LabelId> label_ids_;
};

}  // namespace voxwarp
