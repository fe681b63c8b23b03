#pragma once

#include <string>
#include <vector>

#include "tests/support/gradients.h"

namespace voxwarp::test {

struct OpCase {
  std::string name;
  Differentiable subject;
  /// How many of the first inputs are activations, which may have 16 bits.
  int activations = 0;
  /// For finite differences: small enough not to cross a kink.
  double step = 1e-2;
};

/// Every op that has a gradient, on odd and unequal sizes.
const std::vector<OpCase>& op_cases();

}  // namespace voxwarp::test
