// What a prediction keeps in its folder, and what it does about the files that it finds there.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "data/io/csv_file.h"
#include "engine/prediction/prediction.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// Nothing if the file is missing or damaged.
std::optional<PairRecord> read_pair_record(const std::filesystem::path& file);

/// metrics.csv: a row for each pair and label.
std::vector<CsvRow> metrics_table(const std::vector<PairRecord>& records);

/// stages.csv: a row for each pair and stage.
std::vector<CsvRow> stages_table(const std::vector<PairRecord>& records);

/// It removes only files with the names that a prediction writes, and those only once their
/// replacements are ready.
class ResultFolder {
 public:
  /// An InputError if the plan would replace what it may not: one of its inputs, a training run's
  /// files, or results that the user did not ask to resume or overwrite.
  ResultFolder(const PredictionPlan& plan, std::string_view identity,
               const PredictionObservers& observers);

  /// Whether the pair's results are as this build wrote them, and still answer the request. An
  /// InputError if it made them by another method.
  bool is_complete(const PairTask& task) const;
  bool has_summaries() const;

  /// A record with the digests that is_complete() checks. Take it before reading the pair.
  PairRecord new_record(const PairTask& task) const;
  /// Replaces the pair's earlier files, and removes the summaries that this leaves out of date.
  void commit(const PairTask& task, PairOutput& output) const;

  /// Every file that the plan may write or remove, the summaries first.
  Paths outputs() const;

  /// Those whose results lie in the folder, and that the plan does not have.
  void warn_of_other_pairs() const;

  /// In between, the results of another method may be resumed over.
  void begin_overwriting() const;
  void end_overwriting() const;

 private:
  Paths summaries() const;
  Paths outputs_of(const PairTask& task) const;
  /// Changes with the content of the pair's files, and with the outputs asked for.
  std::string request_digest(const PairTask& task) const;

  const PredictionPlan& plan_;
  const PredictionObservers& observers_;
  std::string method_digest_;
  /// An atlas, or an HDF5 file of all the scans, is read once for all its pairs.
  mutable std::map<std::filesystem::path, std::string> input_digests_;
  mutable std::mutex input_digests_mutex_;
};

}  // namespace voxwarp
