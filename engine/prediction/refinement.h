// Optimising each pair after a network has registered it.
#pragma once

#include <optional>

#include "engine/prediction/registration.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// What `predict --refine` and `--refine_spacing` ask for.
struct Refinement {
  /// By default, what the checkpoint says.
  std::optional<int> steps;
  std::optional<double> spacing_mm;
};

/// An InputError if it is out of range.
void check_refinement(const Refinement& refinement);

/// train.refine as `asked` changes it. A recipe without that gets one level, with the image loss
/// that it was trained with (lncc if it had none), and by default no steps.
DeformableStage refinement_stage(const Recipe& recipe, bool helps, const Refinement& asked);

/// Improves a network's transform over the network's grid. A label loss compares the labels that
/// the network predicts, and never the pair's own.
void refine(const Pair& pair, DeformableStage stage, Device& device, Registration& registration);

}  // namespace voxwarp
