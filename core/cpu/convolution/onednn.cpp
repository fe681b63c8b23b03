#include <omp.h>

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

#include "core/cpu/convolution/method.h"
#include "core/cpu/denormals.h"
#include "core/cpu/threads.h"
#include "core/tensor.h"

namespace voxwarp::cpu {
namespace {

using dnnl::memory;
using Forward = dnnl::convolution_forward;
using DataGradient = dnnl::convolution_backward_data;
using WeightGradient = dnnl::convolution_backward_weights;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

memory::dims to_dims(const Extent& extent) { return {extent.k, extent.j, extent.i}; }

// ndhwc is also odhwi, the layout of our weights.
memory::desc describe(const Shape& shape, memory::format_tag layout = memory::format_tag::ndhwc) {
  const Extent& extent = shape.extent;
  return {
      {shape.batch, shape.channels, extent.k, extent.j, extent.i}, memory::data_type::f32, layout};
}

/// The one place where oneDNN 2 and 3 differ. `hint` is empty or the forward descriptor.
template <class Operation, class... Hint>
typename Operation::primitive_desc describe(const dnnl::engine& engine,
                                            const ConvolutionProblem& problem,
                                            const Hint&... hint) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const auto make = [&](const auto&... kind) -> typename Operation::primitive_desc {
    const memory::desc input = describe(problem.input);
    const memory::desc weights = describe(problem.weights(), memory::format_tag::any);
    const memory::desc output = describe(problem.output);
    const memory::dims strides = to_dims(Extent::cube(problem.stride));
    const memory::dims before = to_dims(problem.pad_before);
    const memory::dims after = to_dims(problem.pad_after());
#if DNNL_VERSION_MAJOR >= 3
    return {engine, kind..., input, weights, output, strides, before, after, hint..., attributes};
#else
    const typename Operation::desc operation(kind..., input, weights, output, strides, before,
                                             after);
    return {operation, attributes, engine, hint...};
#endif
  };
  if constexpr (sizeof...(Hint) == 0) {
    return make(dnnl::prop_kind::forward_training, kDirect);
  } else {
    return make(kDirect);
  }
}

/// A thread that OpenMP starts during a call inherits our mode, and gets this default afterwards.
thread_local Denormals mode_before = Denormals::kept;

/// oneDNN runs on the calling thread's OpenMP team, which a host program may use too. This gives
/// the team our size and flushes its denormals, for one call.
class OpenMpScope {
 public:
  OpenMpScope() {
    omp_set_num_threads(thread_count());
#pragma omp parallel
    mode_before = exchange_mode(Denormals::flushed);
  }
  OpenMpScope(const OpenMpScope&) = delete;
  OpenMpScope& operator=(const OpenMpScope&) = delete;
  ~OpenMpScope() {
#pragma omp parallel
    exchange_mode(mode_before);
    omp_set_num_threads(count_before_);
  }

 private:
  int count_before_ = omp_get_max_threads();
};

enum class Pass { forward, data_gradient, weight_gradient };

/// A compiled primitive, with the layout that it wants the weights in.
struct Plan {
  ConvolutionProblem problem;
  Pass pass;
  dnnl::primitive primitive;
  memory::desc blocked_weights;
  memory::desc scratchpad;
};

/// Memory from a device's pool, as oneDNN sees it.
struct Buffer {
  Tensor storage;
  memory view;
};

class OneDnnConvolver final : public Convolver {
 public:
  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    const OpenMpScope scope;
    const Plan& plan = plan_for(problem, Pass::forward);
    const Buffer blocked = block(plan, weights);
    run(plan, input.device(),
        {{DNNL_ARG_SRC, wrap(input, problem.input)},
         {DNNL_ARG_WEIGHTS, blocked.view},
         {DNNL_ARG_DST, wrap(output, problem.output)}});
  }

  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    const OpenMpScope scope;
    const Plan& plan = plan_for(problem, Pass::data_gradient);
    const Buffer blocked = block(plan, weights);
    run(plan, weights.device(),
        {{DNNL_ARG_DIFF_DST, wrap(output_gradient, problem.output)},
         {DNNL_ARG_WEIGHTS, blocked.view},
         {DNNL_ARG_DIFF_SRC, wrap(input_gradient, problem.input)}});
  }

  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    const OpenMpScope scope;
    const Plan& plan = plan_for(problem, Pass::weight_gradient);
    const Buffer blocked = allocate(input.device(), plan.blocked_weights);
    run(plan, input.device(),
        {{DNNL_ARG_SRC, wrap(input, problem.input)},
         {DNNL_ARG_DIFF_DST, wrap(output_gradient, problem.output)},
         {DNNL_ARG_DIFF_WEIGHTS, blocked.view}});
    reorder(blocked.view, wrap(weights_gradient, problem.weights()));
  }

 private:
  const Plan& plan_for(const ConvolutionProblem& problem, Pass pass) {
    const auto known = std::find_if(plans_.begin(), plans_.end(), [&](const Plan& plan) {
      return plan.pass == pass && plan.problem == problem;
    });
    return known != plans_.end() ? *known : plans_.emplace_back(make_plan(problem, pass));
  }

  Plan make_plan(const ConvolutionProblem& problem, Pass pass) const {
    const auto ahead = describe<Forward>(engine_, problem);
    if (pass == Pass::forward) {
      return {problem, pass, Forward(ahead), ahead.weights_desc(), ahead.scratchpad_desc()};
    }
    if (pass == Pass::data_gradient) {
      const auto back = describe<DataGradient>(engine_, problem, ahead);
      return {problem, pass, DataGradient(back), back.weights_desc(), back.scratchpad_desc()};
    }
    const auto back = describe<WeightGradient>(engine_, problem, ahead);
    return {problem, pass, WeightGradient(back), back.diff_weights_desc(), back.scratchpad_desc()};
  }

  memory wrap(const Tensor& tensor, const Shape& shape) const {
    return {describe(shape), engine_, tensor.data()};
  }

  Buffer allocate(Device& device, const memory::desc& layout) const {
    constexpr int kPage = 4096;
    const auto pages = static_cast<int>(layout.get_size() / kPage + 1);
    const Tensor storage =
        Tensor::uninitialised(device, Shape::per_sample(pages, kPage), DType::uint8);
    return {storage, memory(layout, engine_, storage.raw())};
  }

  Buffer block(const Plan& plan, const Tensor& weights) {
    Buffer blocked = allocate(weights.device(), plan.blocked_weights);
    reorder(wrap(weights, plan.problem.weights()), blocked.view);
    return blocked;
  }

  void reorder(memory from, memory to) {
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  void run(const Plan& plan, Device& device, std::unordered_map<int, memory> arguments) {
    const Buffer scratchpad = allocate(device, plan.scratchpad);
    arguments.emplace(DNNL_ARG_SCRATCHPAD, scratchpad.view);
    plan.primitive.execute(stream_, arguments);
    stream_.wait();
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<Plan> plans_;
};

}  // namespace

std::unique_ptr<Convolver> make_onednn_convolver() { return std::make_unique<OneDnnConvolver>(); }

}  // namespace voxwarp::cpu
