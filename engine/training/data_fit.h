#pragma once

#include "data/dataset/dataset.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// Gives a recipe the defaults that come from its dataset, which must have a training split: the
/// preprocessing, and train.best_by if there is a validation split. It also checks that the method
/// and the losses have the data they need. Training that could learn nothing is an InputError, and
/// a loss that cannot apply gets a warning.
Recipe fit_to_data(Recipe recipe, const Dataset& dataset);

}  // namespace voxwarp
