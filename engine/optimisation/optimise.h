#pragma once

#include "core/config/keys.h"
#include "data/preprocess/placement.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// What the stages see of a pair.
struct WorkingSpace {
  IntensityScaling intensity = IntensityScaling::usual_percentiles();
  /// For deformable stages, in place of grids of their own choice.
  std::optional<PairPlacement> grids;
};

Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device, const WorkingSpace& space);

/// The translation that align() gives.
Affine translation_for(const Pair& pair, Alignment alignment);

/// What `dataset.align: affine` means: the first stage of `register`, with its defaults.
Affine find_affine(const Pair& pair, Device& device);

/// A RunError if a field that was found for `pair` is not finite, and a warning if it is zero.
void check_found_field(const Image& field, const Pair& pair);

// `voxwarp register` as a list of stages.

/// The section `register` of a config.
struct RegisterOptions {
  Alignment start = Alignment::centre;
  AffineStage affine{.restarts = {Alignment::header}};
  DeformableStage deformable;
  WorkingSpace space;
};

/// `config` is the whole of one, whose only section is `register`.
void describe(Keys& config, RegisterOptions& options);

/// The keys of a stage, other than its losses.
void describe_stage(Keys& keys, AffineStage& stage);
void describe_stage(Keys& keys, DeformableStage& stage);

/// An InputError for a number that is out of range.
void check_stage(const Stage& stage);

Transform register_pair(const Pair& pair, const RegisterOptions& options, Device& device);

}  // namespace voxwarp
