#pragma once

#include "data/io/atomic_file.h"
#include "engine/prediction/pair_record.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

using Paths = std::vector<std::filesystem::path>;

/// What one pair leaves on disk. None of it appears unless all of it does.
struct PairOutput {
  std::filesystem::path folder;
  PairRecord record;
  StagedFiles files;

  /// Where to write a file of the pair's own folder.
  std::filesystem::path add(std::string_view name) {
    return files.stage(folder / record.files.emplace_back(name));
  }
};

struct PredictionOutcome {
  /// The pairs that are complete, whichever call did them, and the record of each.
  std::vector<const PairTask*> tasks;
  std::vector<PairRecord> records;
  std::vector<std::string> failed_ids;
  /// Pairs failed and none was done anew, so the earlier tables were left as they were.
  bool kept_tables = false;
};

/// Follows a prediction, and may add files to it: a progress bar, a report, another tool's tables.
class PredictionObserver {
 public:
  virtual ~PredictionObserver() = default;

  /// What it writes for a pair and for all of them, which is guarded and replaced with the rest.
  virtual Paths pair_files(const PairTask& /*task*/) const { return {}; }
  virtual Paths summary_files() const { return {}; }

  // On the thread of the replica that has the pair.
  virtual void on_pair(const PairTask& /*task*/, const Pair& /*pair*/,
                       const Registration& /*registration*/, Device& /*device*/,
                       PairOutput& /*output*/) const {}
  virtual void on_failure(const PairTask& /*task*/, const std::string& /*cause*/) const {}

  // Only in the process that writes.
  /// First for the pairs that were complete already.
  virtual void on_progress(std::size_t /*pairs_done*/) {}
  /// Unless the earlier tables are kept.
  virtual void on_summary(const PredictionOutcome& /*outcome*/) {}
};

using PredictionObservers = std::vector<PredictionObserver*>;

}  // namespace voxwarp
