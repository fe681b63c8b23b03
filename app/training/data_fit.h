#pragma once

#include <optional>

#include "app/training/recipe.h"
#include "data/dataset/split.h"

namespace voxwarp {

/// Checks that the method and the losses have the data they need, and chooses train.best_by if
/// there is a validation split. Training that could learn nothing is an InputError, and a loss that
/// cannot apply gets a warning.
void fit_recipe_to_data(Recipe& recipe, const data::Split& training,
                        const std::optional<data::Split>& validation);

}  // namespace voxwarp
