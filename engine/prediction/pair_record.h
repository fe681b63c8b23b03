// What is kept of a pair in its folder, where --resume and the process that writes the tables find
// it.
#pragma once

#include <filesystem>

#include "voxwarp/registration.h"

namespace voxwarp {

struct PairRecord {
  std::string id;
  /// Digests of the registration method, and of the pair's files and the outputs asked for.
  std::string method_digest;
  std::string request_digest;
  /// The names of the files that were written beside this record.
  std::vector<std::string> files;
  Scores scores;
  /// Rows that an observer measured for tables of its own.
  std::vector<Metrics> observed;
};

void write_pair_record(const std::filesystem::path& file, const PairRecord& record);
/// Nothing if the file is missing or damaged.
std::optional<PairRecord> read_pair_record(const std::filesystem::path& file);

/// metrics.csv: a row for each pair and label.
void write_metrics_table(const std::filesystem::path& file, const std::vector<PairRecord>& records);

}  // namespace voxwarp
