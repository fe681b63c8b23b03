// What every layer is given: a scope when it is made, and a pass when it runs.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/dtype.h"
#include "core/ops/activation.h"
#include "core/ops/convolution.h"
#include "core/parameters.h"
#include "core/tensor.h"

namespace voxwarp {

/// Of every network but DeepReg's.
inline constexpr Rectifier kLeaky = Rectifier::leaky(0.2F);

class ReplicaGroup;

/// Where a layer declares its parameters: `scope / "encode" / 0` names them "encode.0.<name>".
class Scope {
 public:
  explicit Scope(Parameters& parameters) : parameters_(&parameters) {}

  Scope operator/(const std::string& name) const {
    Scope inner = *this;
    inner.prefix_ += name + ".";
    return inner;
  }
  Scope operator/(int index) const { return *this / std::to_string(index); }

  Parameter declare(ParameterSpec spec) const {
    spec.name = prefix_ + spec.name;
    return parameters_->declare(std::move(spec));
  }

 private:
  Parameters* parameters_;
  std::string prefix_;
};

/// How one forward pass runs.
struct Pass {
  /// Batch norm uses, and learns from, the batch's own statistics.
  bool training = false;
  DType activations = DType::float32;
  /// The replicas that share the batch while training; null for a lone one.
  ReplicaGroup* group = nullptr;
  /// Whether the auxiliary segmentation is wanted, which only a loss has a use for.
  bool segments = false;
};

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

/// With Keras's constants: epsilon 1e-3 and momentum 0.99.
class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int channels);

  /// relu(norm(x) + residual); the residual is optional.
  Tensor operator()(Tensor x, const Pass& pass, const Tensor& residual = {}) const;

 private:
  Parameter weight_;
  Parameter bias_;
  Parameter running_mean_;
  Parameter running_variance_;
  Parameter batches_;
};

/// With epsilon 1e-5. It is the same in training and inference, and for any batch.
class InstanceNorm {
 public:
  InstanceNorm(const Scope& scope, int channels);

  Tensor operator()(Tensor x, Rectifier rectifier) const;

 private:
  Parameter weight_;
  Parameter bias_;
};

/// Restricts a dense field to cubic B-splines with control points `spacing` voxels apart, as
/// DeepReg does: it is blurred, resized to the control points, and expanded again.
Tensor through_control_points(const Tensor& field, Extent spacing);

/// `field` without its components along the axes on which `grid` has one voxel: a slice moves
/// within its plane.
Tensor in_plane(const Tensor& field, Extent grid);

}  // namespace voxwarp
