#pragma once

#include <string>
#include <utility>

#include "core/parameters.h"

namespace voxwarp {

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

}  // namespace voxwarp
