#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "core/config/options.h"
#include "models/losses/loss_inputs.h"

namespace voxwarp {

/// One unweighted value for each sample.
using Loss = std::function<Tensor(LossInputs&)>;

struct LossEntry {
  std::string_view name;
  Loss (*read)(const Options& options, const DataSetup& data);
};

/// A key of train.loss, and the losses that it takes.
struct LossKind {
  std::string_view name;
  const std::vector<LossEntry>& (*entries)();
  /// What a batch or its prediction must have for such a loss to apply.
  bool needs_field = false;
  bool needs_labels = false;
  bool needs_points = false;
  /// Whether it compares the two labels of a pair, and so counts only where both are there.
  bool needs_both_labels = false;
};

const std::vector<LossKind>& loss_kinds();

// One table in each file of this folder.
const std::vector<LossEntry>& image_losses();
const std::vector<LossEntry>& label_losses();
const std::vector<LossEntry>& regularizers();
const std::vector<LossEntry>& segmentation_losses();
const std::vector<LossEntry>& landmark_losses();

/// Reads smooth_nr or smooth_dr, which DeepReg adds to the two sides of a ratio.
float read_smoothing(const Options& options, std::string_view key);

}  // namespace voxwarp
