#pragma once

#include "engine/checkpoint/checkpoint.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// The first weights of a run that fine-tunes `from`. Those that have the same name and shape are
/// taken over, and so is what was learnt of each label id that both have. The rest are fresh, and
/// the log names them. An InputError if no convolution fits.
NamedArrays transfer_weights(const FoundCheckpoint& from, const RecipeOptions& recipe);

}  // namespace voxwarp
