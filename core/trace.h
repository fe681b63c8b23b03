// A record of the ops that a network's forward pass runs, for writing it in another format. The
// backbones then need no second description that could disagree with the first.
#pragma once

#include <array>
#include <initializer_list>
#include <variant>
#include <vector>

#include "core/convolver.h"
#include "core/ops/axis_map.h"
#include "core/tensor.h"

namespace voxwarp {

/// Each is the op of that name in core/ops, with the arguments that do not depend on the input.
namespace traced {

struct Input {};
struct Convolve {
  ConvolutionProblem problem;
  Tensor weights;
  /// From the problem's output to its input.
  bool is_transposed = false;
};
struct AddBias {
  Tensor bias;
};
struct Rectify {
  float slope;
};
struct Normalize {
  Tensor weight;
  Tensor bias;
  float epsilon;
  /// Without these, each sample and channel has its own.
  Tensor mean;
  Tensor variance;
};
/// The weighted sum of one input or two.
struct Combine {
  std::array<float, 2> weights;
};
struct ScaleComponents {
  std::array<float, 3> factors;
};
struct MapAxes {
  std::vector<AxisMatrix> matrices;
};
struct MaxPool {};
struct JoinChannels {};
struct SumChannelHalves {};
struct JoinSamples {};
struct SliceSamples {
  int first;
};
struct Warp {
  bool has_zeros_outside;
};
struct AffineField {};

using Op = std::variant<Input, Convolve, AddBias, Rectify, Normalize, Combine, ScaleComponents,
                        MapAxes, MaxPool, JoinChannels, SumChannelHalves, JoinSamples, SliceSamples,
                        Warp, AffineField>;

}  // namespace traced

/// Records the ops of its thread while it lives.
class Trace {
 public:
  struct Step {
    traced::Op op;
    /// Positions of earlier steps.
    std::vector<int> inputs;
    Shape shape;
  };

  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Null if there is none.
  static Trace* current();

  void add(Tensor& output, std::initializer_list<const Tensor*> inputs, traced::Op op);
  /// The position of the step that made `tensor`. It is a bug if an op that leaves no trace did.
  static int step_of(const Tensor& tensor);
  const std::vector<Step>& steps() const { return steps_; }

 private:
  std::vector<Step> steps_;
};

/// For an op to call once it has its output.
template <class Op>
void trace(Tensor& output, std::initializer_list<const Tensor*> inputs, Op op) {
  if (Trace* open = Trace::current()) open->add(output, inputs, std::move(op));
}

}  // namespace voxwarp
