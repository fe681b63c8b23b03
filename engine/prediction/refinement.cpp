#include "engine/prediction/refinement.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "engine/optimisation/optimise.h"
#include "engine/optimisation/pyramid.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// The pair's images and masks, with predicted labels. Nothing if those have no class in common.
std::optional<Pair> with_predicted_labels(const Pair& pair, const NetworkView& view) {
  auto [moving, fixed] = view.segment(view.grids);
  const std::vector<LabelId> in_moving = label_ids(moving);
  const std::vector<LabelId> in_fixed = label_ids(fixed);
  if (std::ranges::find_first_of(in_fixed, in_moving) == in_fixed.end()) return std::nullopt;
  return Pair{{pair.fixed.name, pair.fixed.image, std::move(fixed), pair.fixed.mask},
              {pair.moving.name, pair.moving.image, std::move(moving), pair.moving.mask}};
}

}  // namespace

void check_refinement(const Refinement& refinement) {
  if (refinement.steps.value_or(0) < 0)
    throw InputError("--refine {}: expected 0 or more", *refinement.steps);
  if (!(refinement.spacing_mm.value_or(1) > 0))
    throw InputError("--refine_spacing takes millimetres above zero");
}

DeformableStage refinement_stage(const Recipe& recipe, bool helps, const Refinement& asked) {
  const std::vector<ImageLoss>& image = recipe.losses.image;
  const auto first =
      std::ranges::find_if(image, [](const ImageLoss& loss) { return weight_of(loss) > 0; });
  DeformableStage stage = recipe.train.refinement.value_or(DeformableStage{
      .losses = first == image.end() ? pairwise_losses() : pairwise_losses(name_of(*first)),
      .steps = 0,
      .levels = 1,
      .step_size = 0.1});
  stage.steps = asked.steps.value_or(helps ? stage.steps : 0);
  if (asked.spacing_mm) stage.spacing_mm = asked.spacing_mm;
  return stage;
}

void refine(const Pair& pair, DeformableStage stage, Device& device, Registration& registration) {
  NetworkView& view = registration.network.value();
  if (const std::optional<double> mm = stage.spacing_mm)
    view.grids = {at_spacing(view.grids.moving, *mm), at_spacing(view.grids.fixed, *mm)};
  std::optional<Pair> guided;
  if (!stage.losses.label.empty()) {
    guided = with_predicted_labels(pair, view);
    if (!guided) {
      log_warning(
          "{} to {}: the network finds none of its labels in both scans, so the result is "
          "doubtful\n  check that they show what it was trained on",
          pair.moving.name, pair.fixed.name);
      stage.losses.label.clear();
    }
  }
  // What else the network gave no longer describes the transform.
  view = {view.grids, view.intensity};
  if (!guided && stage.losses.image.empty()) return;
  registration.transform = optimise(guided ? *guided : pair, registration.transform.value(),
                                    {stage}, device, {view.intensity, view.grids})
                               .transform;
}

}  // namespace voxwarp
