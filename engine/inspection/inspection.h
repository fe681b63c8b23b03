// What `voxwarp check` says about data that can be read, and what `voxwarp init` makes of it.
#pragma once

#include <string>
#include <vector>

#include "core/parallel/job.h"
#include "core/shape.h"
#include "data/dataset/survey.h"
#include "engine/inspection/study.h"

namespace voxwarp {

/// Two scans whose centres are further apart than this are unlikely to register unaided.
constexpr double kFarMm = 20;

/// A few lines on a split's shapes, spacings, orientations, labels and pairs.
std::string describe_split(const SplitSurvey& split, const Preprocessing& preprocessing);

/// What would let training run, but could spoil its result.
std::vector<std::string> find_doubts(const Survey& survey, const DatasetOptions& options);

struct InitRequest {
  StudyOptions study;
  /// How long `train` is to take on `devices`, which are timed. Without it, the config depends on
  /// the data alone.
  std::optional<double> minutes;
  JobRequest devices;
  /// Of the network's grid.
  std::optional<Index> most_voxels;
};

/// The text of a config that suits the data in `dir`, for which see examine().
std::string suggest_config(const std::string& dir, const InitRequest& request);

}  // namespace voxwarp
