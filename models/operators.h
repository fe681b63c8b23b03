// Warping, integration and the losses on the arrays of another library, such as PyTorch, which
// keeps its own record of the gradients. Nothing is kept from a result to its gradient, and nothing
// waits for the device.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "core/ops/trilinear.h"
#include "voxwarp/losses.h"
#include "voxwarp/runtime.h"

namespace voxwarp {

/// Float32 of [N, C, I, J, K] in a device's memory. A loss is [N, 1, 1, 1, 1].
struct ForeignArray {
  float* data = nullptr;
  std::array<int, 5> sizes{};
  /// In elements.
  std::array<Index, 5> strides{};
};

namespace operators {
/// Of a volume and a field.
struct Warp {
  Outside outside = Outside::zero;
};
struct Integrate {
  int squarings = 7;
};
struct Compose {};

/// Of the fixed class indices, the moving ones, and a field, which alone has a gradient.
struct LabelMapDice {
  int classes = 1;
  bool squared = false;
};
}  // namespace operators

/// An image loss takes the fixed image and the warped one, with values from 0 to 1, and perhaps a
/// mask.
using Operator = std::variant<operators::Warp, operators::Integrate, operators::Compose,
                              operators::LabelMapDice, ImageLoss, Regularization>;

struct OperatorCall {
  Operator op;
  /// The caller has checked their sizes.
  std::vector<ForeignArray> arguments;
};

void evaluate(const OperatorCall& call, const ForeignArray& result, Device& device);

/// Fills `gradient`, which is for the argument at that position.
void differentiate(const OperatorCall& call, int argument, const ForeignArray& result_gradient,
                   const ForeignArray& gradient, Device& device);

}  // namespace voxwarp
