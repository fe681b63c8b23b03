// What a prediction does about the files that it finds in its folder.
#pragma once

#include <string>

#include "engine/prediction/pair_result.h"
#include "engine/prediction/plan.h"

namespace voxwarp {

/// Sixteen hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// Changes with the paths, sizes and times of the pair's files, and with the outputs asked for.
std::string request_digest(const PredictionPlan& plan, const PairTask& task);

/// Throws an InputError if the plan would replace what it may not: one of its inputs, a training
/// run's files, or results that the user did not ask to resume or overwrite.
void check_output_folder(const PredictionPlan& plan);

/// Whether the pair's results are all there and still answer the request. An InputError if another
/// method made them.
bool is_complete(const PredictionPlan& plan, const PairTask& task,
                 const std::string& method_digest);

/// Whether any of the tables or the report is there.
bool has_summaries(const PredictionPlan& plan);

/// Hidden folders in which one pair's files are written, so that its earlier results stay whole
/// until their replacement is. What was not committed goes with this.
class StagedPair {
 public:
  StagedPair(const PredictionPlan& plan, const PairTask& task);
  StagedPair(const StagedPair&) = delete;
  StagedPair& operator=(const StagedPair&) = delete;
  ~StagedPair();

  /// The plan for this pair alone, with the hidden folders in place of the real ones.
  const PredictionPlan& plan() const { return staged_; }

  /// Moves the files into place. It removes only files with the names that a prediction writes: the
  /// pair's earlier ones, and the tables and the report, which they leave out of date.
  void commit() const;

 private:
  void discard() const;

  const PredictionPlan& plan_;
  const PairTask& task_;
  PredictionPlan staged_;
};

}  // namespace voxwarp
