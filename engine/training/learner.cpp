#include "engine/training/learner.h"

#include "core/parallel/gradient_sum.h"
#include "core/parallel/replica_group.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

Optimizer allocate_with_optimizer(Parameters& parameters, Device& device, const TrainOptions& train,
                                  Precision precision) {
  parameters.allocate(device, train.seed);
  return {{train.update_rule, train.clip_norm, precision == Precision::mixed_float16},
          parameters.weights(),
          parameters.gradients(),
          parameters.filters()};
}

}  // namespace

Learner::Learner(const RecipeOptions& recipe, Device& device, ReplicaGroup& group,
                 Precision precision)
    : recipe_(recipe),
      group_(group),
      precision_(precision),
      network_(recipe.network, recipe.data),
      objective_(recipe.losses, recipe.data),
      optimizer_(allocate_with_optimizer(network_.parameters(), device, recipe.train, precision)) {}

Pass Learner::pass(bool training) const {
  return {.training = training,
          .activations = activation_type(precision_),
          .group = training && group_.size() > 1 ? &group_ : nullptr,
          .segments = true};
}

Tensor Learner::measure(const PairBatch& batch, const Prediction& prediction,
                        MetricTotals& totals) const {
  LossInputs inputs(batch, prediction, recipe_.data);
  const Evaluation losses = objective_.evaluate(inputs);
  totals.add(losses.metrics);
  totals.add(measure_batch(inputs));
  return losses.total;
}

// Each sample counts for 1 / (the global batch), which makes the summed gradient independent of
// how the batch was split over replicas and micro-batches.
void Learner::learn_from(const PairBatch& shard, MetricTotals& totals, GradientSum* sum) {
  const TrainOptions& train = recipe_.train;
  const double share = (train.symmetric ? 0.5 : 1.0) / train.batch_size;
  const PairBatch batch = train.symmetric ? mirrored(shard) : shard;
  StagedWeights weights(network_.parameters(), activation_type(precision_));
  Tape tape;
  const Tensor loss = measure(batch, network_.forward(batch, pass(true)), totals);
  tape.backward(loss, optimizer_.seed(loss, share), [&] {
    if (sum != nullptr) sum->start_if_ready(weights);
  });
  weights.add_gradients();
}

void Learner::step(const std::vector<PairBatch>& shards, MetricTotals& totals) {
  GradientSum sum(network_.parameters(), group_);
  for (const PairBatch& shard : shards)
    learn_from(shard, totals, &shard == &shards.back() ? &sum : nullptr);
  sum.finish();
  const OpScope op("optimiser");
  optimizer_.apply();
}

void Learner::save(Checkpoint& checkpoint) const {
  const Parameters& parameters = network_.parameters();
  checkpoint.model = parameters.save();
  const std::vector<std::string> names = moment_names(optimizer_.rule());
  for (std::size_t n = 0; n < names.size(); ++n) {
    checkpoint.training.moments[names[n]] = parameters.save_like_weights(optimizer_.moments()[n]);
  }
  checkpoint.training.counters = optimizer_.counters();
}

void Learner::load(const Checkpoint& checkpoint) {
  const Parameters& parameters = network_.parameters();
  parameters.load(checkpoint.model);
  const auto& moments = checkpoint.training.moments;
  const std::vector<std::string> names = moment_names(optimizer_.rule());
  for (std::size_t n = 0; n < names.size(); ++n) {
    if (!moments.contains(names[n])) continue;
    parameters.load_like_weights(moments.at(names[n]), optimizer_.moments()[n]);
  }
  optimizer_.set_counters(checkpoint.training.counters);
}

}  // namespace voxwarp
