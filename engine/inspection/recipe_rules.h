// The recipe of `voxwarp init`, for a given length and grid. It is one recipe for every anatomy,
// whose numbers vary smoothly with the data. docs/training.md sums them up.
#pragma once

#include <algorithm>
#include <string>

#include "engine/config/yaml.h"
#include "engine/inspection/fingerprint.h"
#include "engine/training/recipe.h"

namespace voxwarp {

constexpr int kMostEpochs = 10;

/// What a recipe is made for, besides the data.
struct Brief {
  bool any_contrast = false;
  /// To fine-tune: the checkpoint's file, and its recipe.
  std::string from;
  std::optional<RecipeOptions> trained;
  /// The largest grid.
  Index most_voxels = 400'000;
  int batch_size = 1;
  int steps = 3000;
  int validation_pairs = 8;
  int compare_pairs = 4;
  std::string why_so_long = "--minutes fits the length to a time";
};

/// A recipe, and why.
struct Draft {
  RecipeOptions recipe;
  Reasons reasons;
};

Draft draft_for(const Fingerprint& data, const Brief& brief);

}  // namespace voxwarp
