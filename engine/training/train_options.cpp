#include "engine/training/train_options.h"

#include <algorithm>

namespace voxwarp {
namespace {

constexpr int kLargestBatch = 1 << 16;

std::optional<Precision> read_precision(const Options& train) {
  if (!train.has("precision")) return {};
  return train.choice<Precision>("precision", {{"float32", Precision::float32},
                                               {"tf32", Precision::tf32},
                                               {"mixed_float16", Precision::mixed_float16},
                                               {"mixed_bfloat16", Precision::mixed_bfloat16}});
}

int read_update_steps(const Options& train) {
  const auto text = train.get<std::string>("update_freq", "epoch");
  if (text == "epoch") return 0;
  if (text == "batch") return 1;
  if (text.find_first_not_of("0123456789") != std::string::npos) {
    train.reject("update_freq", "expected epoch, batch or a number of steps");
  }
  return train.at_least("update_freq", 1);
}

void read_preprocess(const Options& preprocess, TrainOptions& options) {
  options.batch_size = preprocess.at_least("batch_size", 1);
  if (options.batch_size > kLargestBatch) {
    preprocess.reject("batch_size", "expected at most " + std::to_string(kLargestBatch));
  }
  options.augmentation = read_augmentation(preprocess);
  options.loaders = std::max(preprocess.at_least("num_parallel_calls", -1, -1), 0);
  // DeepReg shuffles within a buffer of this many batches. Every epoch here is shuffled whole,
  // which is what the largest buffer would do, so any size is met.
  preprocess.at_least("shuffle_buffer_num_batch", 0, 1);
}

}  // namespace

TrainOptions read_train_options(const Options& train) {
  TrainOptions options;
  options.epochs = train.at_least("epochs", 1);
  read_preprocess(train.section("preprocess"), options);
  options.accumulate = train.at_least("accumulate", 1, 1);
  if (options.accumulate > options.batch_size) {
    train.reject("accumulate", "a batch of " + std::to_string(options.batch_size) +
                                   " cannot be split into that many micro-batches");
  }
  options.symmetric = train.get("symmetric", false);
  options.seed = train.at_least("seed", 0, 0);
  options.deterministic = train.get("deterministic", true);
  options.precision = read_precision(train);

  options.update_rule = read_update_rule(train.section("optimizer"));
  options.schedule = read_schedule(train.section("schedule"), options.epochs);
  options.clip_norm = train.at_least("clip_norm", 0.0, 0.0);

  options.save_period = train.at_least("save_period", 1, 1);
  options.keep_checkpoints = train.at_least("keep_checkpoints", 0, 0);
  options.checkpoint_minutes = train.at_least("checkpoint_minutes", 0.0, 10.0);
  options.best_by = train.find<std::string>("best_by");
  options.update_steps = read_update_steps(train);
  return options;
}

void limit_epochs(const Options& train, int epochs) {
  read_schedule(train.section("schedule"), std::max(epochs, train.at_least("epochs", 1, epochs)));
  train.set("epochs", epochs);
}

}  // namespace voxwarp
