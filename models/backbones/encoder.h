// The contracting half of DeepReg's networks, which `local`, `unet` and `global` share.
#pragma once

#include <vector>

#include "models/backbones/backbone.h"
#include "models/layers/residual_stage.h"

namespace voxwarp {

class Encoder {
 public:
  /// With `plain_bottom`, the coarsest stage is a single unit.
  Encoder(const Scope& scope, const EncoderOptions& options, const BackboneSetup& setup,
          bool plain_bottom = false);

  /// The features of every level.
  std::vector<Tensor> operator()(const BackboneInput& input, const Pass& pass) const;

 private:
  std::vector<ResidualStage> stages_;
  std::vector<Unit> down_;
};

}  // namespace voxwarp
