// What a prediction does about the files that it finds in its folder.
#pragma once

#include "engine/prediction/observer.h"

namespace voxwarp {

/// Sixteen hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// It removes only files with the names that a prediction writes, and those only once their
/// replacements are ready.
class ResultFolder {
 public:
  /// An InputError if the plan would replace what it may not: one of its inputs, a training run's
  /// files, or results that the user did not ask to resume or overwrite.
  ResultFolder(const PredictionPlan& plan, const RegistrationMethod& method,
               const PredictionObservers& observers);

  /// Whether the pair's results are all there and still answer the request. An InputError if
  /// another method made them.
  bool is_complete(const PairTask& task) const;
  bool has_summaries() const;

  /// A record with the digests that is_complete() checks. Take it before reading the pair.
  PairRecord new_record(const PairTask& task) const;
  /// Replaces the pair's earlier files, and removes the summaries that this leaves out of date.
  void commit(const PairTask& task, PairOutput& output) const;

  /// In between, the results of another method may be resumed over.
  void begin_overwriting() const;
  void end_overwriting() const;

 private:
  Paths summaries() const;
  Paths outputs_of(const PairTask& task) const;

  const PredictionPlan& plan_;
  const PredictionObservers& observers_;
  std::string method_digest_;
};

}  // namespace voxwarp
