#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/keys.h"
#include "core/dtype.h"
#include "core/optim/update_rules.h"
#include "core/parallel/replica_group.h"
#include "data/preprocess/augmentation.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// For train.best_by, in place of a figure's name.
constexpr std::string_view kLastIsBest = "last";

/// The section `train` of a config, but for the network and the losses.
struct TrainOptions {
  int epochs = 1;
  /// Zero for one pass over the pairs.
  int steps_per_epoch = 0;
  /// The most that each epoch is validated on; zero for all.
  int validation_pairs = 0;
  /// On how many validation pairs a finished run is compared with other methods.
  int compare_pairs = 0;
  /// What prediction does after the network, unless that comparison finds it to be worse.
  std::optional<DeformableStage> refinement;
  /// Over all replicas and micro-batches.
  int batch_size = 1;
  /// How many micro-batches a batch is split into.
  int accumulate = 1;
  bool symmetric = false;
  int seed = 0;
  bool deterministic = true;
  /// Without it, the devices decide.
  std::optional<Precision> precision;

  UpdateRule update_rule;
  Schedule schedule;
  double clip_norm = 0;

  Augmentation augmentation = {augment::Affine{}};
  /// Threads that load pairs for each replica; -1 or 0 to choose from its share of the cores.
  int loaders = -1;
  /// DeepReg shuffles within a buffer of this many batches. Every epoch here is shuffled whole,
  /// which is what the largest buffer would do, so any size is met.
  int shuffled_batches = 1;

  int save_period = 1;
  /// Zero keeps all.
  int keep_checkpoints = 0;
  double checkpoint_minutes = 10;
  std::optional<std::string> best_by;
  /// Steps between TensorBoard's scalars within an epoch; zero for none.
  int update_steps = 0;
  /// As --init_from, which replaces it. A run forgets it once it has a checkpoint of its own.
  std::optional<std::string> init_from;

  /// The smallest micro-batch: each replica needs at least one of its pairs.
  int most_replicas() const { return batch_size / accumulate; }
  /// A replica's share of each micro-batch of a batch of `pairs`.
  std::vector<Shard> shards(int pairs, int replica, int replicas) const;
};

void describe(Keys& train, TrainOptions& options);

/// Applies --max_epochs. A learning-rate decay keeps the length that the config gave it, so that
/// stopping early and resuming later equals an unbroken run; it only ever grows.
void limit_epochs(Setting& config, int epochs);

}  // namespace voxwarp
