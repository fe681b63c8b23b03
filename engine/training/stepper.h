#pragma once

#include <functional>
#include <vector>

#include "engine/training/learner.h"

namespace voxwarp {

/// Takes a learner's steps. Once two in a row have had batches of the same shapes, which makes the
/// plans and settles the pool, a GPU records the next and from then on replays it. The step's
/// memory is then taken for as long as this lives, or until the card runs short.
class Stepper {
 public:
  /// Under a profile there is no replay, which would hide the ops.
  Stepper(Learner& learner, MetricTotals& totals, Device& device);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  /// `step` is only noted.
  void take(std::vector<PairBatch> shards, std::int64_t step, double learning_rate_factor);

 private:
  Learner& learner_;
  MetricTotals& totals_;
  Device& device_;
  /// The last shards, or those that the recording reads.
  std::vector<PairBatch> inputs_;
  int steps_alike_ = 0;
  std::function<void()> replay_;
  bool has_room_ = true;
  std::shared_ptr<void> loan_;
};

}  // namespace voxwarp
