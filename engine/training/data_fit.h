#pragma once

#include "data/dataset/dataset.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// read_recipe() for a dataset, which must have a training split. It also checks that the method
/// and the losses have the data they need, and chooses train.best_by if there is a validation
/// split. Training that could learn nothing is an InputError, and a loss that cannot apply gets a
/// warning.
Recipe read_recipe_for(const Dataset& dataset, Setting config);

}  // namespace voxwarp
