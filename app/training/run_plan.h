#pragma once

#include <optional>
#include <string>

#include "app/training/checkpoint.h"
#include "app/training/recipe.h"
#include "app/training/run_folder.h"
#include "data/dataset/split.h"

namespace voxwarp {

/// Everything about a run that is settled, and checked, before its first step. All the replicas of
/// a process share one.
struct RunPlan {
  Recipe recipe;
  data::Split training;
  std::optional<data::Split> validation;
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
