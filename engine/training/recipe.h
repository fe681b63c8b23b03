#pragma once

#include <string>

#include "data/dataset/dataset_options.h"
#include "data/preprocess/patch.h"
#include "engine/training/train_options.h"
#include "models/network.h"
#include "voxwarp/losses.h"

namespace voxwarp {

struct Dataset;

DataSetup data_setup_of(const Preprocessing& preprocessing);

/// A whole config: all that it takes to build a network and train it. to_config() writes it as
/// checkpoints keep it, and resolved() checks and completes one that was made in C++.
struct RecipeOptions {
  DatasetOptions dataset;
  NetworkOptions network;
  Losses losses;
  TrainOptions train;
  /// It follows from `dataset`.
  DataSetup data;
};

void describe(Keys& config, RecipeOptions& recipe);

/// Of the patches that its network learns from, if it does.
std::optional<PatchShape> patch_of(const RecipeOptions& recipe);

/// Touches no file. A key that is unknown or wrong is an InputError. Until fit_to_data(), the
/// recipe assumes labels, and takes their number from dataset.labels or else from `classes`.
RecipeOptions read_recipe(const Setting& config, int classes = 1);

/// Gives a recipe the defaults that come from its dataset, which must have a training split: the
/// preprocessing, and train.best_by if there is a validation split. It also checks that the method
/// and the losses have the data they need, and throws an InputError if they lack it. A run that is
/// resumed in its folder gives the recipe that it `began` with, whose losses it may keep.
RecipeOptions fit_to_data(RecipeOptions recipe, const Dataset& dataset,
                          const std::optional<RecipeOptions>& began = {});

/// Each key whose value is not the same in all, with its value in each, or "absent".
std::map<std::string, std::vector<std::string>> differing_keys(
    const std::vector<RecipeOptions>& recipes);

// Continuing a run with a config that need not be the one it began with.

/// A difference that changes the network, what it sees or the optimiser's state is an InputError
/// that names `source`. Any other gets a warning, train.epochs aside.
void check_config_changes(const RecipeOptions& before, const RecipeOptions& now,
                          const std::string& source);

}  // namespace voxwarp
