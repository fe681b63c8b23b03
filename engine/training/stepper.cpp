#include "engine/training/stepper.h"

#include <algorithm>

#include "core/device.h"
#include "core/log.h"
#include "core/memory_pool.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

constexpr int kStepsBeforeRecording = 2;

std::vector<Tensor> tensors_of(const std::vector<PairBatch>& shards) {
  std::vector<Tensor> tensors;
  for (const PairBatch& shard : shards) {
    for (const auto part : kScanBatchParts)
      tensors.insert(tensors.end(), {shard.moving.*part, shard.fixed.*part});
  }
  return tensors;
}

bool are_alike(const Tensor& a, const Tensor& b) { return !a == !b && a.shape() == b.shape(); }

}  // namespace

Stepper::Stepper(Learner& learner, MetricTotals& totals, Device& device)
    : learner_(learner), totals_(totals), device_(device), loan_(device.memory().when_short([this] {
        if (!replay_) return;
        log_warning("{} is short of memory, so it goes on without CUDA graphs, which is slower",
                    device_.name());
        replay_ = {};
        inputs_.clear();
        has_room_ = false;
      })) {}

void Stepper::take(std::vector<PairBatch> shards, std::int64_t step, double learning_rate_factor) {
  learner_.announce(step, learning_rate_factor);
  if (device_.kind() == DeviceKind::cpu || !has_room_ || OpProfile::is_running())
    return learner_.step(shards, totals_);
  if (!std::ranges::equal(tensors_of(shards), tensors_of(inputs_), are_alike)) {
    replay_ = {};
    steps_alike_ = 0;
  }
  if (replay_) {
    const std::vector<Tensor> sources = tensors_of(shards);
    const std::vector<Tensor> targets = tensors_of(inputs_);
    for (std::size_t n = 0; n < sources.size(); ++n) {
      if (sources[n]) targets[n].copy_from(sources[n]);
    }
    return replay_();
  }
  inputs_ = std::move(shards);
  const auto work = [this] { learner_.step(inputs_, totals_); };
  if (steps_alike_++ == kStepsBeforeRecording) replay_ = device_.record(work);
  replay_ ? replay_() : work();
}

}  // namespace voxwarp
