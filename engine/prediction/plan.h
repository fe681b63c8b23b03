// What a prediction is to do, and the names of what it writes.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/io/input_set.h"
#include "data/io/label_names.h"
#include "data/io/pairs_file.h"
#include "data/transform/files/transform_file.h"

namespace voxwarp {

// In a pair's folder.
constexpr std::string_view kTransformFile = "transform.nii.gz";
constexpr std::string_view kAffineFile = "affine.tfm";
constexpr std::string_view kInverseFile = "inverse_transform.nii.gz";
constexpr std::string_view kWarpedImageFile = "warped_image.nii.gz";
constexpr std::string_view kWarpedLabelFile = "warped_label.nii.gz";
constexpr std::string_view kWarpedPointsFile = "warped_points.csv";
constexpr std::string_view kJacobianFile = "jacobian.nii.gz";
constexpr std::string_view kLogJacobianFile = "log_jacobian.nii.gz";
constexpr std::string_view kErrorFile = "error.nii.gz";
/// A PairRecord. It is written last and removed first, so it marks the pair as complete.
constexpr std::string_view kRecordFile = ".result.json";
inline constexpr std::array kPairOutputs = {
    kRecordFile,       kTransformFile, kInverseFile, kWarpedImageFile, kWarpedLabelFile,
    kWarpedPointsFile, kJacobianFile,  kAffineFile,  kErrorFile,       kLogJacobianFile};

// In the prediction's folder.
constexpr std::string_view kMetricsFile = "metrics.csv";
constexpr std::string_view kStagesFile = "stages.csv";
constexpr std::string_view kReportFile = "report.html";
/// Holds the digest of a method whose --overwrite has begun to replace another's results.
constexpr std::string_view kOverwritingFile = ".overwriting";

struct SavedVolumes {
  bool transform = true;
  bool warped_image = true;
  bool warped_label = true;
  bool jacobian = false;
  bool inverse = false;
  /// For an observer to write: the pair on the network's grid, and a picture of each slice of that.
  bool network_volumes = false;
  bool network_slices = false;
  bool error = false;
  bool log_jacobian = false;
};

/// A transform to start from: a chain of files, or one in memory. Without either, the stages find
/// their own start.
struct InitialTransform {
  Paths files;
  std::optional<Convention> from;
  std::optional<Transform> in_memory;

  bool is_given() const { return !files.empty() || in_memory; }
};

struct PairTask {
  PairFiles files;
  /// Only for a split: see PairItem.
  std::vector<int> indices;
  /// The pair itself, if the caller has it in memory. Predicting uses it up.
  std::shared_ptr<Pair> scans;
  InitialTransform initial;
};

enum class EarlierResults { refuse, resume, overwrite };

struct PredictionPlan {
  std::vector<PairTask> pairs;
  std::filesystem::path folder;
  /// Its files go straight into `folder`, and its failure is thrown.
  bool is_lone_pair = false;
  PointSpace point_space = PointSpace::lps;
  SavedVolumes saved;
  EarlierResults earlier = EarlierResults::refuse;
  /// Whether the caller has a --resume to advise.
  bool can_resume = false;
  /// Beyond the moving image's edge. By default, as WarpOptions has it.
  std::optional<float> fill;
  /// What is read besides the pairs: their list.
  Paths other_inputs;
  /// Names this build. --resume keeps no result of another, whose algorithm may differ.
  std::string build;
  LabelNames label_names;
  /// What messages call a task.
  std::string_view noun = "pair";

  std::filesystem::path folder_of(const PairTask& pair) const {
    return is_lone_pair ? folder : folder / pair.files.id;
  }
};

}  // namespace voxwarp
