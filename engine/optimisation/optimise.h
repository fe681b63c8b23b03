#pragma once

#include "core/config/keys.h"
#include "engine/optimisation/pyramid.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// What the stages see of a pair.
struct WorkingSpace {
  IntensityScaling intensity = IntensityScaling::usual_percentiles();
  /// For deformable stages, in place of grids of their own choice.
  std::optional<PairPlacement> grids;
  Sampling sampling = Sampling::precise;
};

struct Optimised {
  Transform transform;
  /// What the last linear stage gave. After a start that holds a field, the map that precedes it.
  std::optional<Affine> linear;
};

Optimised optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device, const WorkingSpace& space);

/// What `dataset.align: affine` means: one affine stage, from the centres and the headers.
Affine find_affine(const Pair& pair, Device& device);

/// A RunError if a field that was found for two scans is not finite, and a warning if it is zero.
void check_found_field(const Image& field, const Scan& fixed, const Scan& moving);

/// The keys of a stage, other than its losses.
void describe_stage(Keys& keys, AffineStage& stage);
void describe_stage(Keys& keys, DeformableStage& stage);

}  // namespace voxwarp
