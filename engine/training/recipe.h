#pragma once

#include "data/dataset/dataset_options.h"
#include "engine/training/train_options.h"
#include "models/network.h"
#include "voxwarp/losses.h"

namespace voxwarp {

DataSetup data_setup_of(const Preprocessing& preprocessing);

/// A whole config: all that it takes to build a network and train it. to_config() writes it as
/// checkpoints keep it, and resolved() checks and completes one that was made in C++.
struct Recipe {
  DatasetOptions dataset;
  NetworkOptions network;
  Losses losses;
  TrainOptions train;
  /// It follows from `dataset`.
  DataSetup data;
};

void describe(Keys& config, Recipe& recipe);

/// Touches no file. A key that is unknown or wrong is an InputError. Until fit_to_data(), the
/// recipe assumes labels, and takes their number from dataset.labels or else from `classes`.
Recipe read_recipe(const Setting& config, int classes = 1);

}  // namespace voxwarp
