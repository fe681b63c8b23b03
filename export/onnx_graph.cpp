#include "export/onnx_graph.h"

#include <fmt/core.h>
#include <onnx/defs/attr_proto_util.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "core/host_array.h"

namespace voxwarp {
namespace {

using onnx::MakeAttribute;
using Integers = std::vector<std::int64_t>;
/// The name of a tensor in the graph.
using Value = std::string;

constexpr std::int64_t kChannelAxis = 1;

Integers per_axis(Extent extent) { return {extent.i, extent.j, extent.k}; }

Integers pads(Extent before, Extent after) {
  return {before.i, before.j, before.k, after.i, after.j, after.k};
}

class GraphWriter {
 public:
  GraphWriter(const Trace& trace, onnx::GraphProto& graph) : steps_(trace.steps()), graph_(graph) {}

  void write(int output) {
    for (int n = 0; n <= output; ++n) {
      step_ = &steps_[n];
      values_.push_back(std::visit([&](const auto& op) { return translate(op); }, step_->op));
    }
    node("Identity", {values_.back()});
    graph_.mutable_node(graph_.node_size() - 1)->set_output(0, "ddf");
    declare(*graph_.add_output(), "ddf");
  }

 private:
  const Value& input(int n = 0) const { return values_[step_->inputs[n]]; }
  const Shape& input_shape(int n = 0) const { return steps_[step_->inputs[n]].shape; }

  void declare(onnx::ValueInfoProto& info, const Value& name) const {
    info.set_name(name);
    auto& type = *info.mutable_type()->mutable_tensor_type();
    type.set_elem_type(onnx::TensorProto::FLOAT);
    type.mutable_shape()->add_dim()->set_dim_param("N");
    type.mutable_shape()->add_dim()->set_dim_value(step_->shape.channels);
    for (const std::int64_t size : per_axis(step_->shape.extent))
      type.mutable_shape()->add_dim()->set_dim_value(size);
  }

  Value node(const std::string& type, const std::vector<Value>& inputs,
             const std::vector<onnx::AttributeProto>& attributes = {}) {
    onnx::NodeProto& added = *graph_.add_node();
    added.set_op_type(type);
    added.set_name(fmt::format("{}_{}", type, graph_.node_size()));
    for (const Value& name : inputs) added.add_input(name);
    for (const onnx::AttributeProto& attribute : attributes) *added.add_attribute() = attribute;
    added.add_output(added.name());
    return added.name();
  }

  template <class T>
  Value constant(const Integers& dims, const std::vector<T>& values) {
    onnx::TensorProto& added = *graph_.add_initializer();
    added.set_name(fmt::format("constant_{}", graph_.initializer_size()));
    added.set_data_type(std::is_same_v<T, float> ? onnx::TensorProto::FLOAT
                                                 : onnx::TensorProto::INT64);
    for (const std::int64_t size : dims) added.add_dims(size);
    added.set_raw_data(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return added.name();
  }

  Value list(const Integers& values) { return constant({std::ssize(values)}, values); }
  Value vector(const Tensor& values) { return constant({values.elements()}, values.to_host()); }
  Value per_channel(const std::vector<float>& values) {
    return constant({std::ssize(values), 1, 1, 1}, values);
  }

  Value scaled(const Value& x, float factor) {
    return factor == 1 ? x : node("Mul", {x, constant({}, std::vector{factor})});
  }

  Value channels(const Value& x, int first, int count) {
    return node("Slice", {x, list({first}), list({first + count}), list({kChannelAxis})});
  }

  /// Each voxel's index along `axis`, to be broadcast over the other axes.
  Value indices_along(int axis) {
    std::vector<float> indices(step_->shape.extent[axis]);
    std::iota(indices.begin(), indices.end(), 0.0F);
    Integers dims{1, 1, 1};
    dims[axis] = std::ssize(indices);
    return constant(dims, indices);
  }

  Value translate(const traced::Input&) {
    Value name = graph_.input_size() == 0 ? "moving" : "fixed";
    declare(*graph_.add_input(), name);
    return name;
  }

  Value translate(const traced::Convolve& op) {
    const ConvolutionProblem& problem = op.problem;
    const Shape shape = problem.weights();
    const Value weights =
        constant({shape.batch, shape.channels, shape.extent.i, shape.extent.j, shape.extent.k},
                 reordered(op.weights.to_host(), shape, HostOrder::channels_first, Towards::host));
    std::vector attributes{MakeAttribute("strides", Integers(3, problem.stride)),
                           MakeAttribute("pads", pads(problem.pad_before, problem.pad_after()))};
    if (!op.is_transposed) return node("Conv", {input(), weights}, attributes);
    // The voxels at the end that no window of the convolution reaches.
    Extent unreached;
    for (int axis = 0; axis < 3; ++axis) {
      const int reach = problem.stride * (problem.output.extent[axis] - 1) + problem.window[axis] -
                        problem.pad_before[axis];
      unreached[axis] = std::max(0, problem.input.extent[axis] - reach);
    }
    attributes.push_back(MakeAttribute("output_padding", per_axis(unreached)));
    return node("ConvTranspose", {input(), weights}, attributes);
  }

  Value translate(const traced::AddBias& op) {
    return node("Add", {input(), per_channel(op.bias.to_host())});
  }

  Value translate(const traced::Rectify& op) {
    if (op.slope == 1) return input();
    return op.slope == 0 ? node("Relu", {input()})
                         : node("LeakyRelu", {input()}, {MakeAttribute("alpha", op.slope)});
  }

  Value translate(const traced::Normalize& op) {
    std::vector inputs{input(), vector(op.weight), vector(op.bias)};
    if (op.mean) inputs.insert(inputs.end(), {vector(op.mean), vector(op.variance)});
    return node(op.mean ? "BatchNormalization" : "InstanceNormalization", inputs,
                {MakeAttribute("epsilon", op.epsilon)});
  }

  Value translate(const traced::Combine& op) {
    Value first = scaled(input(), op.weights[0]);
    if (step_->inputs.size() == 1) return first;
    return node("Add", {first, scaled(input(1), op.weights[1])});
  }

  Value translate(const traced::ScaleComponents& op) {
    return node("Mul", {input(), per_channel({op.factors.begin(), op.factors.end()})});
  }

  /// Matrix products, which serve resizing and splines alike, and leave a runtime no convention to
  /// choose.
  Value translate(const traced::MapAxes& op) {
    Value x = input();
    Extent extent = input_shape().extent;
    for (int axis = 0; axis < 3; ++axis) {
      if (op.matrices[axis].is_identity()) continue;
      // MatMul takes the last two axes, so k is multiplied from the right.
      const AxisMatrix matrix = axis == 2 ? op.matrices[axis].transposed() : op.matrices[axis];
      std::vector<float> dense(Index{matrix.rows()} * matrix.columns());
      for (int row = 0; row < matrix.rows(); ++row) {
        for (const auto& [column, weight] : matrix.row(row))
          dense[Index{row} * matrix.columns() + column] = static_cast<float>(weight);
      }
      const Value factor = constant({matrix.rows(), matrix.columns()}, dense);
      extent[axis] = op.matrices[axis].rows();
      if (axis == 0) x = node("Reshape", {x, list({0, 0, 0, -1})});
      x = node("MatMul", axis == 2 ? std::vector{x, factor} : std::vector{factor, x});
      if (axis == 0) x = node("Reshape", {x, list({0, 0, 0, extent.j, extent.k})});
    }
    return x;
  }

  Value translate(const traced::MaxPool&) {
    const Extent extent = input_shape().extent;
    return node(
        "MaxPool", {input()},
        {MakeAttribute("kernel_shape", Integers(3, 2)), MakeAttribute("strides", Integers(3, 2)),
         MakeAttribute("pads", pads({0, 0, 0}, {extent.i % 2, extent.j % 2, extent.k % 2}))});
  }

  Value translate(const traced::JoinChannels&) {
    return node("Concat", {input(), input(1)}, {MakeAttribute("axis", kChannelAxis)});
  }

  Value translate(const traced::SumChannelHalves&) {
    const int half = step_->shape.channels;
    return node("Add", {channels(input(), 0, half), channels(input(), half, half)});
  }

  Value translate(const traced::JoinSamples&) {
    return node("Concat", {input(), input(1)}, {MakeAttribute("axis", std::int64_t{0})});
  }

  /// One sample of the trace stands for N of them.
  Value translate(const traced::SliceSamples& op) {
    const auto& [parts, extent, channels] = input_shape();
    const Value apart =
        node("Reshape", {input(), list({parts, -1, channels, extent.i, extent.j, extent.k})});
    return node("Gather", {apart, constant({}, Integers{op.first})});
  }

  /// GridSample wants (k, j, i) as the last axis, from -1 to 1 between the outermost centres.
  Value translate(const traced::Warp& op) {
    std::vector<Value> components;
    for (int axis = 2; axis >= 0; --axis) {
      const Value at = node("Add", {channels(input(1), axis, 1), indices_along(axis)});
      const auto last = static_cast<float>(std::max(input_shape().extent[axis] - 1, 1));
      components.push_back(node("Sub", {scaled(at, 2 / last), constant({}, std::vector{1.0F})}));
    }
    const Value grid =
        node("Transpose", {node("Concat", components, {MakeAttribute("axis", kChannelAxis)})},
             {MakeAttribute("perm", Integers{0, 2, 3, 4, 1})});
    return node(
        "GridSample", {input(), grid},
        {MakeAttribute("align_corners", std::int64_t{1}),
         MakeAttribute("padding_mode", std::string(op.has_zeros_outside ? "zeros" : "border"))});
  }

  Value translate(const traced::AffineField&) {
    const Value change = node("Sub", {input(), per_channel({1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0})});
    Value field = channels(change, 9, 3);
    for (int axis = 0; axis < 3; ++axis)
      field =
          node("Add", {field, node("Mul", {channels(change, 3 * axis, 3), indices_along(axis)})});
    return field;
  }

  std::span<const Trace::Step> steps_;
  onnx::GraphProto& graph_;
  const Trace::Step* step_ = nullptr;
  /// For each step so far.
  std::vector<Value> values_;
};

}  // namespace

void write_graph(const Trace& trace, int output, onnx::GraphProto& graph) {
  GraphWriter(trace, graph).write(output);
}

}  // namespace voxwarp
