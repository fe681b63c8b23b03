#pragma once

#include <cstdint>

#include "core/optim/optimizer.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/metrics/batch_metrics.h"
#include "engine/training/recipe.h"
#include "models/network.h"
#include "models/objective.h"

namespace voxwarp {

class GradientSum;

/// One replica's network, losses and optimiser. Neither announce() nor step() waits for the
/// device. All the replicas of `group` make
/// the same calls, predict() and evaluate() aside.
class Learner {
 public:
  Learner(const RecipeOptions& recipe, Device& device, ReplicaGroup& group, Precision precision);

  const Network& network() const { return network_; }
  std::vector<std::string> metric_names() const { return logged_columns(objective_); }
  const Optimizer& optimizer() const { return optimizer_; }

  /// Sets the next step's learning rate. `step` is only noted.
  void announce(std::int64_t step, double learning_rate_factor) {
    optimizer_.announce(step, learning_rate_factor);
  }
  /// Sums the gradients over the micro-batches and the replicas, and changes the weights.
  void step(const std::vector<PairBatch>& shards, MetricTotals& totals);

  /// With the running statistics, and no gradient.
  Prediction predict(const PairBatch& batch) const { return network_.forward(batch, pass(false)); }
  void evaluate(const PairBatch& batch, MetricTotals& totals) const {
    measure(batch, predict(batch), totals);
  }

  /// Fills in the model, the moments and the counters. Waits for the device.
  void save(Checkpoint& checkpoint) const;
  void load(const Checkpoint& checkpoint);

 private:
  Pass pass(bool training) const;
  /// `sum` is null unless this is the step's last shard.
  void learn_from(const PairBatch& shard, MetricTotals& totals, GradientSum* sum);
  /// Adds the losses and metrics to `totals`, and returns each sample's whole loss.
  Tensor measure(const PairBatch& batch, const Prediction& prediction, MetricTotals& totals) const;

  RecipeOptions recipe_;
  ReplicaGroup& group_;
  Precision precision_;
  Network network_;
  Objective objective_;
  Optimizer optimizer_;
};

}  // namespace voxwarp
