#pragma once

#include <optional>
#include <string>

#include "data/dataset/split.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/training/recipe.h"
#include "engine/training/run_folder.h"

namespace voxwarp {

/// Everything about a run that is settled, and checked, before its first step. All the replicas of
/// a process share one.
struct RunPlan {
  Recipe recipe;
  Split training;
  std::optional<Split> validation;
  RunFolder folder;
  /// What it starts from, unless that is a random model.
  std::optional<Checkpoint> start;
  /// See TrainingState.
  std::string environment;
  /// Whether to log after each epoch where a step's time went.
  bool profile = false;

  int steps_per_epoch() const { return training.steps_per_epoch(recipe.train.batch_size); }
};

}  // namespace voxwarp
