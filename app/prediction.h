// What `predict` and `register` share: their flags, and how they run on a console.
#pragma once

#include <filesystem>
#include <string>

#include "app/flags.h"
#include "core/parallel/job.h"
#include "data/io/paths.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/prediction.h"
#include "workflow/console/on_console.h"
#include "workflow/values.h"

namespace voxwarp {

struct SeriesRequest;

/// The flags of every command that fills a folder with results.
class FolderFlags {
 public:
  /// Declares them in `flags`, which must outlive this. `done` is what --resume skips.
  FolderFlags(Flags& flags, std::string_view done);
  FolderFlags(const FolderFlags&) = delete;
  FolderFlags& operator=(const FolderFlags&) = delete;

  // After parsing.
  /// An InputError if it was not given.
  const std::filesystem::path& out() const;
  EarlierResults earlier() const;
  /// All but the folder.
  void apply_to(PredictionPlan& plan) const;

 private:
  Flags& flags_;
  std::filesystem::path out_;
  std::filesystem::path names_;
  bool resume_ = false;
  bool overwrite_ = false;
};

/// The flags that `predict` and `register` share: the pairs, and what to write.
class PredictionFlags {
 public:
  /// Declares them in `flags`, which must outlive this.
  explicit PredictionFlags(Flags& flags);
  PredictionFlags(const PredictionFlags&) = delete;
  PredictionFlags& operator=(const PredictionFlags&) = delete;

  /// After parsing: the plan for --moving and --fixed, or for --pairs. Unless --save names
  /// others, it writes the `usual` volumes.
  PredictionPlan plan(const SavedVolumes& usual = {}) const;
  /// A plan with no pairs and no folder, for a command that has them from its flag `source`. The
  /// flags that name pairs or a folder are refused.
  PredictionPlan plan_for(std::string_view source) const;
  /// For --series, which takes only these of the flags.
  void fill(SeriesRequest& request) const;

 private:
  struct ScanPaths {
    std::vector<std::filesystem::path> channels;
    std::filesystem::path label;
    std::filesystem::path mask;
    std::filesystem::path points;

    ScanFiles files() const;
  };

  void declare_scan(const std::string& side, ScanPaths& paths);
  void refuse_scan_flags(std::string_view source) const;
  PredictionPlan outputs(const SavedVolumes& usual = {}) const;

  Flags& flags_;
  ScanPaths moving_;
  ScanPaths fixed_;
  std::filesystem::path pairs_;
  std::optional<FolderFlags> folder_;
  std::string point_space_ = "lps";
  std::string save_;
  std::optional<double> fill_;
  bool inverse_ = false;
};

/// Locks the plan's folder, runs it with a progress bar and a report, and closes with the means.
/// `deepreg` writes the files of --split. Returns the exit status.
int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg = nullptr);
// Its parts.

/// Null in the other processes of the job, which from now on only show warnings and errors.
std::unique_ptr<FolderLock> lock_for_writer(const Job& job, const std::filesystem::path& folder,
                                            std::string_view flag = "--out");
/// `title` is the report's.
PredictionOutcome run_on_console(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, PredictionObserver* more = nullptr,
                                 const std::string& title = "Registration");
/// Says how it ended, and returns the exit status.
int conclude(const PredictionPlan& plan, const PredictionOutcome& outcome);

}  // namespace voxwarp
