#pragma once

#include "core/config/setting.h"
#include "data/preprocess/preprocessing.h"
#include "engine/training/train_options.h"
#include "models/pair_batch.h"

namespace voxwarp {

DataSetup data_setup_of(const Preprocessing& preprocessing);

/// A config that has been read whole: all that a replica needs to build a model and train it.
struct Recipe {
  /// With every default filled in. Reading a config changes it, so each thread reads its own copy.
  Setting config;
  DataSetup data;
  TrainOptions train;
};

/// Reads every key of `config` and touches no file. A key that is unknown or wrong, or that does
/// not suit `data`, is an InputError.
Recipe read_recipe(Setting config, const DataSetup& data);

/// The same before the data has been seen, to find mistakes early. It assumes labels, and takes
/// their number from dataset.labels or else from `classes`.
Recipe read_recipe_without_data(Setting config, int classes = 1);

}  // namespace voxwarp
