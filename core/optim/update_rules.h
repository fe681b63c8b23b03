#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/options.h"
#include "core/tensor.h"

namespace voxwarp {

namespace kernels {
struct UpdateStep;
}

/// How an optimiser turns a gradient into a change of the weights.
struct UpdateRule {
  double learning_rate = 0;
  /// The names of its moments: buffers like the weights that start at zero.
  std::vector<std::string> moments;
  std::function<void(const kernels::UpdateStep&, const std::vector<Tensor>& moments)> apply;
};

struct UpdateRuleEntry {
  std::string_view name;
  UpdateRule (*read)(const Options& options);
};

/// With Keras's names, options and defaults.
const std::vector<UpdateRuleEntry>& update_rules();

/// Reads train.optimizer.
UpdateRule read_update_rule(const Options& optimizer);

}  // namespace voxwarp
