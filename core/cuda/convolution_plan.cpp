#include "core/cuda/convolution_plan.h"

#include <algorithm>

// cuDNN 9.0 needs the handle on a graph and on a plan. Later ones accept it, but deprecate it.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace voxwarp::gpu {
namespace {

constexpr PerTensor<std::int64_t> kTensorIds{'x', 'w', 'y'};

struct PassNames {
  const char* words;
  cudnnBackendDescriptorType_t operation;
  PerTensor<cudnnBackendAttributeName_t> tensors;
  cudnnBackendAttributeName_t convolution, alpha, beta;
};

const PassNames& names_of(Pass pass) {
  static constexpr std::array<PassNames, 3> kNames{
      {{"convolution",
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
       {"data gradient of the convolution",
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
       {"weight gradient of the convolution",
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};
  return kNames.at(static_cast<std::size_t>(pass));
}

/// A window that covers the whole input is a dense layer. With channels last, that is a 1x1x1
/// convolution of the same bytes, which many more engines accept.
ConvolutionProblem simplified(const ConvolutionProblem& problem) {
  if (problem.window != problem.input.extent || problem.output.extent.voxels() != 1 ||
      problem.pad_before != Extent::cube(0)) {
    return problem;
  }
  return {.input = Shape::per_sample(problem.input.batch,
                                     static_cast<int>(problem.input.sample_elements())),
          .output = problem.output,
          .dtype = problem.dtype};
}

/// Most engines need equal padding on both sides. Zeros that no window reaches change nothing, so
/// they are added where that makes it equal.
Extent evened_pad_after(const ConvolutionProblem& problem) {
  Extent after = problem.pad_after();
  for (int axis = 0; axis < 3; ++axis) {
    const int before = problem.pad_before[axis];
    const int span = problem.input.extent[axis] + 2 * before - problem.window[axis];
    if (span >= 0 && span / problem.stride + 1 == problem.output.extent[axis]) after[axis] = before;
  }
  return after;
}

std::array<std::int64_t, 3> slowest_first(const Extent& extent) {
  return {extent.k, extent.j, extent.i};
}

/// Dimensions are always in the order N, C, D, H, W; the strides say that channels come last.
Descriptor describe_tensor(const Cudnn& api, const Shape& shape, DType dtype, std::int64_t id,
                           std::int64_t alignment) {
  const Extent& extent = shape.extent;
  const std::int64_t channels = shape.channels;
  const std::array<std::int64_t, 5> sizes{shape.batch, channels, extent.k, extent.j, extent.i};
  const std::array<std::int64_t, 5> strides{shape.sample_elements(), 1, extent.stride(2) * channels,
                                            extent.stride(1) * channels, channels};
  const cudnnDataType_t type = dtype == DType::float16    ? CUDNN_DATA_HALF
                               : dtype == DType::bfloat16 ? CUDNN_DATA_BFLOAT16
                                                          : CUDNN_DATA_FLOAT;
  return Descriptor(api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment)
      .finalize();
}

Descriptor describe_convolution(const Cudnn& api, const ConvolutionProblem& problem) {
  return Descriptor(api, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{3})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, slowest_first(problem.pad_before))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, slowest_first(evened_pad_after(problem)))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, slowest_first(Extent::cube(1)))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, slowest_first(Extent::cube(problem.stride)))
      .finalize();
}

Descriptor describe_graph(const Cudnn& api, cudnnHandle_t handle, const ConvolutionTask& task) {
  const ConvolutionProblem problem = simplified(task.problem);
  const PassNames& names = names_of(task.pass);
  const PerTensor<Shape> shapes{problem.input, problem.weights(), problem.output};
  Descriptor operation(api, names.operation);
  for (std::size_t at = 0; at < shapes.size(); ++at) {
    operation.set(names.tensors[at], describe_tensor(api, shapes[at], problem.dtype, kTensorIds[at],
                                                     task.alignment[at]));
  }
  operation.set(names.convolution, describe_convolution(api, problem))
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
  return Descriptor(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize();
}

struct Engine {
  Descriptor configuration;
  bool uses_tensor_cores;
  bool needs_compiling;
  /// Engine 0, which takes any problem and is far slower than the rest.
  bool is_last_resort;
};

/// Nothing if the engine's notes rule it out.
std::optional<Engine> examine(const Descriptor& configuration, DType dtype,
                              const Numerics& numerics) {
  const Descriptor engine =
      configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto notes = engine.values<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behaviours = engine.values<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  const auto has = [](const auto& list, auto note) {
    return std::find(list.begin(), list.end(), note) != list.end();
  };
  // On tensor cores, float32 is rounded to tf32.
  const bool is_strict =
      dtype == DType::float32 && numerics.of_float32_layers() == Precision::float32;
  const bool uses_tensor_cores = has(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if ((is_strict && uses_tensor_cores) || has(notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      has(notes, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
      (numerics.deterministic && has(notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))) {
    return std::nullopt;
  }
  return Engine{
      configuration, uses_tensor_cores, has(behaviours, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION),
      engine.values<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1).at(0) == 0};
}

/// In cuDNN's order, except that those that are compiled already come first.
std::vector<Engine> suggest_engines(const Cudnn& api, const Descriptor& graph,
                                    cudnnBackendHeurMode_t mode, DType dtype,
                                    const Numerics& numerics) {
  Descriptor heuristics(api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristics.try_to_finalize()) return {};
  std::vector<Engine> engines;
  for (const Descriptor& configuration :
       heuristics.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)) {
    if (const auto engine = examine(configuration, dtype, numerics)) engines.push_back(*engine);
  }
  std::stable_partition(engines.begin(), engines.end(),
                        [](const Engine& engine) { return !engine.needs_compiling; });
  return engines;
}

}  // namespace

std::string to_string(const ConvolutionTask& task) {
  const ConvolutionProblem& problem = task.problem;
  return fmt::format("{} from {} to {} (window {}, stride {}, padding {}, {})",
                     names_of(task.pass).words, to_string(problem.input), to_string(problem.output),
                     to_string(problem.window), problem.stride, to_string(problem.pad_before),
                     to_string(problem.dtype));
}

std::optional<ConvolutionPlan> plan_convolution(const Cudnn& api, cudnnHandle_t handle,
                                                const ConvolutionTask& task,
                                                const Numerics& numerics,
                                                const PlanLimits& limits) {
  const Descriptor graph = describe_graph(api, handle, task);
  int rank = -1;
  // Once the engines that we rule out are gone, the heuristics often leave the last resort first.
  constexpr std::array kRounds{
      std::pair{CUDNN_HEUR_MODE_A, false}, std::pair{CUDNN_HEUR_MODE_FALLBACK, false},
      std::pair{CUDNN_HEUR_MODE_A, true}, std::pair{CUDNN_HEUR_MODE_FALLBACK, true}};
  for (const auto& [mode, is_last_resort] : kRounds) {
    for (const Engine& engine : suggest_engines(api, graph, mode, task.problem.dtype, numerics)) {
      if (engine.is_last_resort != is_last_resort || ++rank < limits.first_rank) continue;
      Descriptor plan(api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
          .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration);
      if (!plan.try_to_finalize()) continue;
      const std::size_t bytes =
          plan.values<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1)
              .at(0);
      if (bytes > limits.workspace_bytes) continue;
      return {{task.pass, plan, bytes, engine.uses_tensor_cores, rank}};
    }
  }
  return std::nullopt;
}

cudnnStatus_t execute(const Cudnn& api, cudnnHandle_t handle, const ConvolutionPlan& plan,
                      const PerTensor<void*>& tensors, void* workspace) {
  const TraceRange range(names_of(plan.pass).words);
  Descriptor pointers(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pointers.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kTensorIds)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(tensors),
           tensors.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
  return api.execute(handle, plan.descriptor.get(), pointers.get());
}

}  // namespace voxwarp::gpu
