// What `voxwarp check` says about data that can be read, and what `voxwarp init` makes of it.
#pragma once

#include <string>
#include <vector>

#include "core/parallel/job.h"
#include "core/shape.h"
#include "data/dataset/summary.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/config/yaml.h"
#include "engine/inspection/fingerprint.h"

namespace voxwarp {

/// Two scans whose centres are further apart than this are unlikely to register unaided.
constexpr double kFarMm = 20;

/// A few lines on a split's shapes, spacings, orientations, labels and pairs.
std::string describe_split(const SplitSummary& split, const Preprocessing& preprocessing);

/// What would let training run, but could spoil its result.
std::vector<std::string> find_doubts(const DatasetSummary& summary, const DatasetOptions& options);

struct Suggestion {
  Setting config;
  Reasons reasons;
};

/// A config that suits the data in `dir`, for which see fingerprint_of(). It fine-tunes any model
/// that it is to start `from`.
Suggestion suggest_config(const std::string& dir, const SuggestOptions& options,
                          const JobRequest& devices,
                          const std::optional<FoundCheckpoint>& from = {});

}  // namespace voxwarp
