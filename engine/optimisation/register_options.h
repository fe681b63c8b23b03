// `voxwarp register` as a list of stages.
#pragma once

#include "engine/optimisation/optimise.h"

namespace voxwarp {

enum class StageName { rigid, similarity, affine, deformable };
inline const std::vector<std::string_view> kStageNames = {"rigid", "similarity", "affine",
                                                          "deformable"};

/// That image loss, and regularisers with weights to match. Tissue shears more easily than it
/// changes its volume, and far more easily where it `slides`.
Losses elastic_losses(std::string_view image_loss = "lncc", bool slides = false);

/// The section `register` of a config, which docs/config.md explains.
struct RegisterOptions {
  /// In rising order.
  std::vector<StageName> stages = {StageName::rigid, StageName::affine, StageName::deformable};
  Alignment start = Alignment::centre;
  /// Before the first linear stage, unless the caller gives a transform to start from.
  bool searches = true;
  int linear_steps = 40;
  /// Its losses serve the linear stages too.
  DeformableStage deformable{.losses = elastic_losses(),
                             .steps = 20,
                             .levels = 0,
                             .blur = 1,
                             .coarse_steps = 60,
                             .detail_steps = 14,
                             .is_symmetric = true,
                             .weighs_overlap = true};

  bool follows_labels = false;
  bool follows_points = false;
  WorkingSpace space;

  bool deforms() const { return stages.back() == StageName::deformable && deformable.steps > 0; }
};

/// `config` is the whole of one, whose only section is `register`.
void describe(Keys& config, RegisterOptions& options);

/// The defaults with another image loss.
RegisterOptions register_options(std::string_view image_loss);

Optimised register_pair(const Pair& pair, const RegisterOptions& options, Device& device,
                        const std::optional<Transform>& initial = {});

}  // namespace voxwarp
