// `voxwarp register` as a list of stages.
#pragma once

#include "engine/optimisation/pipeline.h"

namespace voxwarp {

enum class StageName { rigid, similarity, affine, deformable };
inline const std::vector<std::string_view> kStageNames = {"rigid", "similarity", "affine",
                                                          "deformable"};

/// What is tried in place of lncc. Its weight puts it on that scale, for the deformable stage's
/// regularisers.
inline constexpr loss::Gmi kOtherLoss{.weight = 0.35};

/// The section `register` of a config, which docs/config.md explains.
struct RegisterOptions {
  /// In rising order.
  std::vector<StageName> stages = {StageName::rigid, StageName::affine, StageName::deformable};
  Alignment start = Alignment::centre;
  /// Before the first linear stage, unless the caller gives a transform to start from.
  bool searches = true;
  int linear_steps = 40;
  /// Its losses serve the linear stages too.
  DeformableStage deformable;

  bool follows_labels = false;
  bool follows_points = false;
  IntensityScaling intensity = Pipeline{}.intensity;
  /// Whether mutual information is tried beside the image loss. Naming a loss turns this off.
  bool chooses_loss = true;

  bool deforms() const { return stages.back() == StageName::deformable && deformable.steps > 0; }
  /// With `has_start`, it will be given a transform to start from.
  Pipeline pipeline(bool has_start = false) const;
};

/// `config` is the whole of one, whose only section is `register`.
void describe(Keys& config, RegisterOptions& options);

}  // namespace voxwarp
