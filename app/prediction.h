// What `predict` and `register` share: their flags, and how they run on a console.
#pragma once

#include <filesystem>
#include <string>

#include "app/flags.h"
#include "core/parallel/job.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/prediction.h"

namespace voxwarp {

/// The flags that `predict` and `register` share: the pairs, and what to write.
class PredictionFlags {
 public:
  /// Declares them in `flags`, which must outlive this.
  explicit PredictionFlags(Flags& flags);
  PredictionFlags(const PredictionFlags&) = delete;
  PredictionFlags& operator=(const PredictionFlags&) = delete;

  /// After parsing: the plan for --moving and --fixed, or for --pairs.
  PredictionPlan plan() const;
  /// A plan with no pairs and no folder, for a command that has them from its flag `source`. The
  /// flags that name pairs or a folder are refused.
  PredictionPlan plan_for(std::string_view source) const;

 private:
  struct ScanPaths {
    std::filesystem::path image;
    std::filesystem::path label;
    std::filesystem::path mask;
    std::filesystem::path points;

    ScanFiles files() const;
  };

  void declare_scan(const std::string& side, ScanPaths& paths);
  void refuse_scan_flags(std::string_view source) const;
  PredictionPlan outputs() const;

  Flags& flags_;
  ScanPaths moving_;
  ScanPaths fixed_;
  std::filesystem::path pairs_;
  std::filesystem::path out_;
  std::string point_space_ = "lps";
  std::string save_;
  bool inverse_ = false;
  bool resume_ = false;
  bool overwrite_ = false;
};

/// Locks the plan's folder, runs it with a progress bar and a report, and closes with the means.
/// `deepreg` writes the files of --split. Returns the exit status.
int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg = nullptr);

}  // namespace voxwarp
