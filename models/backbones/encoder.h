// What DeepReg's networks `local`, `unet` and `global` share: the blocks and the contracting half.
#pragma once

#include <vector>

#include "models/backbones/backbone.h"
#include "models/layers/layers.h"

namespace voxwarp {

/// A convolution without bias, batch norm and ReLU.
class Unit {
 public:
  Unit(const Scope& scope, const ConvSpec& spec)
      : conv_(scope / "conv", spec), norm_(scope / "norm", spec.outputs) {}

  Tensor operator()(const Tensor& x, const Pass& pass, const Tensor& residual = {}) const {
    return norm_(conv_(x), pass, residual);
  }
  Tensor expand_to(const Tensor& x, Extent extent, const Pass& pass) const {
    return norm_(conv_.expand_to(x, extent), pass);
  }

 private:
  Conv conv_;
  BatchNorm norm_;
};

/// One unit, and then a residual pair of them unless it is plain.
class ResidualStage {
 public:
  ResidualStage(const Scope& scope, ConvSpec spec, bool plain = false) {
    for (int index = 0; index < (plain ? 1 : 3); ++index) {
      units_.emplace_back(scope / "units" / index, spec);
      spec.inputs = spec.outputs;
    }
  }

  Tensor operator()(const Tensor& x, const Pass& pass) const {
    const Tensor first = units_[0](x, pass);
    return units_.size() == 1 ? first : units_[2](units_[1](first, pass), pass, first);
  }

 private:
  std::vector<Unit> units_;
};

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
