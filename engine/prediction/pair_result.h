// What is measured of a pair. It is kept in the pair's folder, where --resume and the process that
// writes the tables find it.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace voxwarp {

/// A figure that could not be computed.
constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

struct LabelResult {
  /// The id in a label map, or the position of a mask in its stack.
  int label = 0;
  double dice_before = kNoValue;
  double dice = kNoValue;
  double hd95_mm = kNoValue;
};

/// One row of DeepReg's metrics.csv, measured on the network's grid.
struct DeepRegScore {
  /// -1 for a pair without labels.
  int label_index = -1;
  double image_ssd = kNoValue;
  double label_binary_dice = kNoValue;
  double label_tre = kNoValue;
};

struct PairResult {
  std::string id;
  /// Digests of the registration method, and of the pair's files and the outputs asked for.
  std::string method_digest;
  std::string request_digest;
  /// The names of the files that were written beside this record.
  std::vector<std::string> files;

  std::vector<LabelResult> labels;
  double tre_before_mm = kNoValue;
  double tre_mm = kNoValue;
  double folded_percent = kNoValue;
  double folded_strict_percent = kNoValue;
  double sd_log_jacobian = kNoValue;
  double correlation_before = kNoValue;
  double correlation = kNoValue;
  double inverse_residual_voxels = kNoValue;
  double seconds = kNoValue;
  std::vector<DeepRegScore> deepreg;

  /// Over the labels that have the figure.
  double label_mean(double LabelResult::*figure) const;
};

void write_pair_result(const std::filesystem::path& file, const PairResult& result);
/// Nothing if the file is missing or damaged.
std::optional<PairResult> read_pair_result(const std::filesystem::path& file);

}  // namespace voxwarp
