// `voxwarp register` as a list of stages.
#pragma once

#include "core/config/keys.h"
#include "engine/optimisation/optimise.h"

namespace voxwarp {

/// The section `register` of a config.
struct RegisterOptions {
  Alignment start = Alignment::centre;
  AffineStage affine{.restarts = {Alignment::header}};
  DeformableStage deformable;
  WorkingSpace space;
};

/// `config` is the whole of one, whose only section is `register`.
void describe(Keys& config, RegisterOptions& options);

/// An InputError for a number that is out of range.
void check_stage(const Stage& stage);

Transform register_pair(const Pair& pair, const RegisterOptions& options, Device& device);

}  // namespace voxwarp
