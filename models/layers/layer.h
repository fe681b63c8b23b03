// What every layer is given: a scope when it is made, and a pass when it runs.
#pragma once

#include <string>
#include <utility>

#include "core/dtype.h"
#include "core/parameters.h"

namespace voxwarp {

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

}  // namespace voxwarp
