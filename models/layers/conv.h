#pragma once

#include <optional>

#include "core/ops/activation.h"
#include "core/ops/convolution.h"
#include "models/layers/layer.h"

namespace voxwarp {

enum class WeightInit {
  /// Keras's default: uniform within sqrt(6 / (fan in + fan out)), and a zero bias.
  glorot,
  /// PyTorch's default: weights and bias uniform within 1 / sqrt(fan in).
  fan_in,
  zero,
};

struct ConvSpec {
  int inputs = 1;
  int outputs = 1;
  int window = 3;
  ConvolutionOptions options;
  WeightInit init = WeightInit::glorot;
  bool has_bias = false;
  bool transposed = false;
  /// Added to the values that the bias starts with.
  float bias_offset = 0;
};

/// A convolution with the parameters `weight` and perhaps `bias`.
class Conv {
 public:
  Conv(const Scope& scope, const ConvSpec& spec);

  /// Only a layer with a bias takes a rectifier.
  Tensor operator()(const Tensor& x, Rectifier rectifier = {}) const;
  /// For a transposed layer.
  Tensor expand_to(const Tensor& x, Extent extent) const;

 private:
  ConvolutionOptions options_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// A float32 layer that starts at zero, so that an untrained network's field is the identity.
Conv field_head(const Scope& scope, int inputs);

}  // namespace voxwarp
