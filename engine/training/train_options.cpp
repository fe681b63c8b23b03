#include "engine/training/train_options.h"

#include <algorithm>

#include "engine/optimisation/pipeline.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

constexpr int kLargestBatch = 1 << 16;

void describe_update_steps(Keys& train, int& steps) {
  std::string text = steps == 0 ? "epoch" : steps == 1 ? "batch" : std::to_string(steps);
  train.value("update_freq", text);
  if (text == "epoch" || text == "batch") {
    steps = text == "batch" ? 1 : 0;
  } else if (text.find_first_not_of("0123456789") == std::string::npos) {
    train.at_least("update_freq", steps, 1);
  } else {
    train.reject("update_freq", "expected epoch, batch or a number of steps");
  }
}

void describe_refinement(Keys& refine, DeformableStage& stage) {
  describe_stage(refine, stage);
  Keys& keys = refine.section("loss");
  Losses& losses = stage.losses;
  if (keys.has("label")) losses.image.clear();
  describe(keys, losses, {});
  if (keys.has("image") && !keys.has("regularization") && !losses.image.empty()) {
    losses.regularization = pairwise_losses(name_of(losses.image[0])).regularization;
  }
  if (losses.regularization.empty()) keys.record("regularization", Setting::list());
  if (!losses.segmentation.empty()) keys.reject("segmentation", "refinement changes no weights");
  if (!losses.landmark.empty()) keys.reject("landmark", "a new pair's points are only for scoring");
  if (losses.image.empty() && losses.label.empty())
    refine.reject("loss", "expected an image loss or a label loss");
}

void describe_preprocess(Keys& preprocess, TrainOptions& options) {
  preprocess.require("batch_size");
  preprocess.between("batch_size", options.batch_size, 1, kLargestBatch);
  describe(preprocess, options.augmentation);
  preprocess.at_least("num_parallel_calls", options.loaders, -1);
  preprocess.at_least("shuffle_buffer_num_batch", options.shuffled_batches, 0);
}

}  // namespace

std::vector<Shard> TrainOptions::shards(int pairs, int replica, int replicas) const {
  std::vector<Shard> own(accumulate);
  for (int part = 0; part < accumulate; ++part) {
    own[part] = shard_of(shard_of(pairs, part, accumulate), replica, replicas);
  }
  return own;
}

void describe(Keys& train, TrainOptions& options) {
  train.require("epochs");
  train.at_least("epochs", options.epochs, 1);
  constexpr int kMost = 1 << 20;
  train.between("steps_per_epoch", options.steps_per_epoch, 0, kMost);
  train.between("validation_pairs", options.validation_pairs, 0, kMost);
  train.between("compare_pairs", options.compare_pairs, 0, kMost);
  if (train.present("refine", options.refinement))
    describe_refinement(train.section("refine"), *options.refinement);
  describe_preprocess(train.section("preprocess"), options);
  train.at_least("accumulate", options.accumulate, 1);
  if (options.accumulate > options.batch_size) {
    train.reject("accumulate", "a batch of " + std::to_string(options.batch_size) +
                                   " cannot be split into that many micro-batches");
  }
  train.value("symmetric", options.symmetric);
  train.at_least("seed", options.seed, 0);
  train.value("deterministic", options.deterministic);
  if (train.present("precision", options.precision)) {
    train.one_of("precision", *options.precision,
                 {"float32", "tf32", "mixed_float16", "mixed_bfloat16"});
  }

  describe(train.section("optimizer"), options.update_rule);
  describe(train.section("schedule"), options.schedule, options.epochs);
  train.at_least("clip_norm", options.clip_norm, 0.0);

  train.at_least("save_period", options.save_period, 1);
  train.at_least("keep_checkpoints", options.keep_checkpoints, 0);
  train.at_least("checkpoint_minutes", options.checkpoint_minutes, 0.0);
  train.value("best_by", options.best_by);
  describe_update_steps(train, options.update_steps);
  train.value("init_from", options.init_from);
}

void limit_epochs(Setting& config, int epochs) {
  Keys keys(config);
  int planned = epochs;
  keys.section("train").at_least("epochs", planned, 1);
  Schedule schedule;
  describe(keys.section("train").section("schedule"), schedule, std::max(epochs, planned));

  Setting& train = config.section("train");
  if (schedule.epochs) train.section("schedule").set("epochs", setting_of(*schedule.epochs));
  train.set("epochs", setting_of(epochs));
}

}  // namespace voxwarp
