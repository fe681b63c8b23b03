// How much to deform, as the pair itself decides. A loss always gains from more freedom, so each
// trial is fitted with some blocks of the fixed scan hidden, and is then judged in those blocks, on
// the detail of the next finer level.
#pragma once

#include "engine/optimisation/level_fit.h"

namespace voxwarp {

/// Whether it has labels or points, which see what the images do not and cannot be overruled.
inline bool is_guided(const DeformableStage& stage) {
  return !stage.losses.label.empty() || !stage.losses.landmark.empty();
}

struct FlowChoice {
  /// No tensor if no deformation earned its place.
  Tensor velocity;
  /// The stiffness is infinite if the images did not.
  FitSetting setting;
  /// The halvings of the finest level whose detail agrees.
  int finest = 0;
  /// Of the best trial, or of the start.
  Evidence evidence;
  /// See Agreement.
  double significance = 0;
  /// The same before any deformation.
  double significance_at_start = 0;
  /// Whether the level's detail agrees so well that no coarser one need be tried.
  bool is_clear = false;
};

/// The trials end at the level `first`, or at a coarser one up to `coarsest`; both are in halvings.
/// With the `rival` of another start, only its level is tried, and not even that from a far worse
/// start.
FlowChoice choose_flow(const DeformableStage& stage, const Footing& footing, int first,
                       int coarsest, const FlowChoice* rival = nullptr);

}  // namespace voxwarp
