#pragma once

#include "core/ops/activation.h"
#include "models/layers/layer.h"

namespace voxwarp {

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

}  // namespace voxwarp
