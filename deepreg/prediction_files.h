// The files that DeepReg's predict writes for each pair, on the network's grids.
#pragma once

#include <filesystem>
#include <vector>

#include "engine/prediction/pair_result.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

struct DeepRegOutput {
  /// <log_dir>/<exp_name>/test, whichever split it is.
  std::filesystem::path folder;
  bool nifti = true;
  bool png = false;
  /// For label maps: label_<n> holds the mask of label_ids[n]. Empty for masks and stacks.
  std::vector<int> label_ids;
};

/// Writes pair_<indices>/, and returns a score for each mask, or one for a pair without labels.
std::vector<DeepRegScore> write_deepreg_pair(const DeepRegOutput& output,
                                             const std::vector<int>& indices,
                                             const Registration& registration, const Scan& moving,
                                             const Scan& fixed, Device& device);

/// The files in pair_<indices>/ whose names write_deepreg_pair could have given.
std::vector<std::filesystem::path> existing_deepreg_files(const DeepRegOutput& output,
                                                          const std::vector<int>& indices);

}  // namespace voxwarp
