// cuDNN's graph API for single convolutions. Whether the real library accepts the same descriptors
// is tested apart, in tests/cuda/shipped_configs_test.cpp.
#include <algorithm>
#include <cstring>
#include <map>

#include "core/cuda/cudnn.h"
#include "tests/cuda_double/card_memory.h"
#include "tests/cuda_double/machine.h"
#include "tests/cuda_double/strided_convolution.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct cudnnContext {
  int card;
  cudaStream_t stream = nullptr;
};

namespace voxwarp::simulated {
namespace {

using Name = cudnnBackendAttributeName_t;

struct Engine {
  const char* name;
  std::vector<cudnnBackendNumericalNote_t> notes;
  /// In multiples of the input's bytes; negative for half of the card.
  int workspace;

  bool uses_tensor_cores() const { return !notes.empty(); }
};

/// In the heuristics' order, with the traps first. The last is engine 0, which the heuristics
/// put before them all.
const std::vector<Engine>& engines() {
  constexpr auto kTensorCore = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
  static const std::vector<Engine> table{
      {"down-converting", {kTensorCore, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}, 0},
      {"unplannable", {}, 0},
      {"greedy", {}, -1},
      {"nondeterministic", {kTensorCore, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, 0},
      {"tensor cores", {kTensorCore}, 1},
      {"plain", {}, 1},
      {"fallback", {}, 0}};
  return table;
}

struct Node;
Node& node_of(cudnnBackendDescriptor_t descriptor);

/// A descriptor. It refers to its parts without owning them, as the real ones may.
struct Node {
  cudnnBackendDescriptorType_t type;
  std::map<Name, std::vector<std::byte>> attributes;
  bool is_final = false;
  /// For an engine, its configuration and its plan.
  const Engine* engine = nullptr;
  cudnnBackendDescriptor_t graph = nullptr;

  template <class T>
  std::vector<T> list(Name name) const {
    const auto found = attributes.find(name);
    require(found != attributes.end(), "cuDNN attribute {} is not set", static_cast<int>(name));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are lists of pointers.
    std::vector<T> values(found->second.size() / sizeof(T));
    std::memcpy(values.data(), found->second.data(), found->second.size());
    return values;
  }
  template <class T>
  T value(Name name) const {
    return list<T>(name).at(0);
  }
  const Node& part(Name name) const {
    const Node& node = node_of(value<cudnnBackendDescriptor_t>(name));
    require(node.is_final, "a cuDNN descriptor was used before it was finalised");
    return node;
  }
};

// Never destroyed, as a device may be closed by another static's destructor.
auto& nodes = *new std::map<const void*, std::unique_ptr<Node>>;
std::vector<ExecutedConvolution> executed;

Node& node_of(cudnnBackendDescriptor_t descriptor) {
  require(nodes.contains(descriptor), "a cuDNN descriptor was used after it was destroyed");
  return *nodes.at(descriptor);
}

struct Operation {
  int pass = 0;
  ConvolutionProblem problem;
  std::array<const Node*, 3> nodes{};
  std::array<StridedTensor, 3> tensors;
};

StridedTensor read_tensor(const Node& node) {
  const auto type = node.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE);
  const std::map<cudnnDataType_t, DType> types{{CUDNN_DATA_FLOAT, DType::float32},
                                               {CUDNN_DATA_HALF, DType::float16},
                                               {CUDNN_DATA_BFLOAT16, DType::bfloat16}};
  return {node.list<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
          node.list<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES), types.at(type)};
}

Extent read_extent(const Node& node, Name name) {
  const auto dhw = node.list<std::int64_t>(name);
  return {static_cast<int>(dhw.at(2)), static_cast<int>(dhw.at(1)), static_cast<int>(dhw.at(0))};
}

ConvolutionProblem read_problem(const Node& convolution,
                                const std::array<StridedTensor, 3>& tensors) {
  const Extent strides = read_extent(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Extent after = read_extent(convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  const ConvolutionProblem problem{tensors[0].shape(),
                                   tensors[2].shape(),
                                   tensors[1].shape().extent,
                                   strides.i,
                                   read_extent(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                                   tensors[0].dtype};
  require(convolution.value<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION &&
              convolution.value<int>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT &&
              read_extent(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS) == Extent::cube(1) &&
              strides == Extent::cube(strides.i),
          "only plain cross-correlations that sum in float are simulated");
  require(problem.weights() == tensors[1].shape() && problem.input.batch == problem.output.batch,
          "a convolution's channels or batch sizes disagree");
  for (int axis = 0; axis < 3; ++axis) {
    const int span =
        problem.pad_before[axis] + problem.input.extent[axis] + after[axis] - problem.window[axis];
    require(span >= 0 && span / problem.stride + 1 == problem.output.extent[axis],
            "a convolution's output does not fit its input and padding");
  }
  return problem;
}

Operation read_operation(cudnnBackendDescriptor_t graph) {
  const Node& node = node_of(graph).part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  Operation operation;
  operation.pass = node.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR         ? 0
                   : node.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR ? 1
                                                                                               : 2;
  // Each pass has six attributes in a row: alpha, beta, the convolution, weights, input, output.
  const auto name = [&](int place) {
    return static_cast<Name>(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA + 6 * operation.pass +
                             place);
  };
  require(node.value<float>(name(0)) == 1 && node.value<float>(name(1)) == 0,
          "only alpha = 1 and beta = 0 are simulated");
  operation.nodes = {&node.part(name(4)), &node.part(name(3)), &node.part(name(5))};
  for (int at = 0; at < 3; ++at) operation.tensors[at] = read_tensor(*operation.nodes[at]);
  operation.problem = read_problem(node.part(name(2)), operation.tensors);
  return operation;
}

std::int64_t workspace_bytes(const Node& plan) {
  return plan.engine->workspace < 0
             ? static_cast<std::int64_t>(settings().memory_bytes / 2)
             : plan.engine->workspace * read_operation(plan.graph).tensors[0].bytes();
}

std::vector<const Engine*> suggestions(const Node& heuristics, cudnnBackendDescriptor_t graph) {
  const DType dtype = read_operation(graph).problem.dtype;
  const bool is_old = settings().capability < 80;
  if (is_old && dtype == DType::bfloat16) return {};
  if (heuristics.value<int>(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK) {
    return {&engines().back()};
  }
  std::vector<const Engine*> list{&engines().back()};
  for (const Engine& engine : std::span(engines()).first(engines().size() - 1)) {
    if (!(is_old && dtype == DType::float32 && engine.uses_tensor_cores())) list.push_back(&engine);
  }
  return list;
}

cudnnStatus_t create_descriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* made) {
  const auto lock = lock_machine();
  auto node = std::make_unique<Node>(Node{type});
  *made = node.get();
  nodes.emplace(*made, std::move(node));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t destroy_descriptor(cudnnBackendDescriptor_t descriptor) {
  const auto lock = lock_machine();
  nodes.erase(&node_of(descriptor));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_attribute(cudnnBackendDescriptor_t descriptor, Name name,
                            cudnnBackendAttributeType_t type, std::int64_t count,
                            const void* values) {
  const auto lock = lock_machine();
  require(!node_of(descriptor).is_final, "a finalised cuDNN descriptor was changed");
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const auto* first = static_cast<const std::byte*>(values);
  node_of(descriptor).attributes[name].assign(first, first + count * (is_wide ? 8 : 4));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t get_attribute(cudnnBackendDescriptor_t descriptor, Name name,
                            cudnnBackendAttributeType_t, std::int64_t most, std::int64_t* count,
                            void* values) {
  const auto lock = lock_machine();
  const Node& node = node_of(descriptor);
  require(node.is_final, "a cuDNN descriptor was read before it was finalised");
  const auto fill = [&](std::int64_t at, const Engine* engine, cudnnBackendDescriptor_t graph) {
    Node& part = node_of(static_cast<cudnnBackendDescriptor_t*>(values)[at]);
    part = {part.type, {}, true, engine, graph};
  };
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    auto* graph = node.value<cudnnBackendDescriptor_t>(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    const std::vector<const Engine*> list = suggestions(node, graph);
    *count = std::ssize(list);
    for (std::int64_t at = 0; at < std::min(most, *count); ++at) fill(at, list[at], graph);
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    fill(0, node.engine, node.graph);
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *count = std::ssize(node.engine->notes);
    std::copy_n(node.engine->notes.begin(), std::min(most, *count),
                static_cast<cudnnBackendNumericalNote_t*>(values));
  } else if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    *static_cast<std::int64_t*>(values) = &engines().back() - node.engine;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<std::int64_t*>(values) = workspace_bytes(node);
  } else {
    require(name == CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, "that cuDNN attribute is not simulated");
    *count = 0;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t finalize(cudnnBackendDescriptor_t descriptor) {
  const auto lock = lock_machine();
  Node& node = node_of(descriptor);
  if (node.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    const Node& configuration = node.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    node.engine = configuration.engine;
    node.graph = configuration.graph;
    ++live_counts().plans;
    if (node.engine->name == std::string_view("unplannable")) return CUDNN_STATUS_NOT_SUPPORTED;
  }
  node.is_final = true;
  return CUDNN_STATUS_SUCCESS;
}

/// Gives each tensor the contents of its pointer in the variant pack.
void bind_tensors(Operation& operation, const Node& pack, int card) {
  const auto ids = pack.list<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  for (int at = 0; at < 3; ++at) {
    const Node& node = *operation.nodes[at];
    const auto id = node.value<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    const void* pointer = pointers.at(std::find(ids.begin(), ids.end(), id) - ids.begin());
    const auto alignment = node.value<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    require(reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0,
            "a convolution's pointer lacks the alignment that was promised");
    StridedTensor& tensor = operation.tensors[at];
    tensor.data = contents_of(pointer, tensor.bytes(), card, "a convolution");
  }
}

cudnnStatus_t execute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_descriptor,
                      cudnnBackendDescriptor_t pack_descriptor) {
  const auto lock = lock_machine();
  const Node& plan = node_of(plan_descriptor);
  const Node& pack = node_of(pack_descriptor);
  require(plan.is_final && pack.is_final, "cuDNN executed a descriptor that is not finalised");
  require(handle->card == current_card() &&
              plan.value<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE) == handle,
          "a cuDNN handle or plan was used on another GPU");
  if (plan.engine != &engines().back()) {
    if (suffers(Fault::engine_declines)) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
    if (suffers(Fault::engine_fails)) return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
  }
  Operation operation = read_operation(plan.graph);
  bind_tensors(operation, pack, handle->card);
  const std::size_t scratch_bytes = workspace_bytes(plan);
  std::byte* scratch = scratch_bytes == 0
                           ? nullptr
                           : contents_of(pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                                         scratch_bytes, handle->card, "a workspace");

  ++live_counts().convolutions;
  const ExecutedConvolution record{operation.pass, operation.problem, plan.engine->name};
  if (std::count(executed.begin(), executed.end(), record) == 0) executed.push_back(record);
  const bool is_tf32 = record.problem.dtype == DType::float32 &&
                       (plan.engine->uses_tensor_cores() ||
                        (suffers(Fault::leaks_tf32) && plan.engine != &engines().back()));
  queue_of(handle->stream)->push([=] {
    require(nodes.contains(plan_descriptor), "a plan was destroyed before it had run");
    if (settings().dry_run) return true;
    std::fill_n(scratch, scratch_bytes, std::byte{kPoison});
    convolve(operation.pass, operation.problem, operation.tensors, is_tf32);
    return true;
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

std::vector<ExecutedConvolution> take_convolutions() {
  const auto lock = lock_machine();
  return std::exchange(executed, {});
}

}  // namespace voxwarp::simulated

const voxwarp::gpu::Cudnn& voxwarp::gpu::cudnn() {
  using namespace simulated;
  if (settings().fault == Fault::no_cudnn) load_cudnn("libcudnn-absent.so.9");
  static const Cudnn api{"simulated",
                         [] { return static_cast<std::size_t>(settings().cudnn_version); },
                         [] { return std::size_t{CUDART_VERSION}; },
                         [](cudnnStatus_t) { return "a simulated error"; },
                         [](char* message, std::size_t) { *message = '\0'; },
                         [](cudnnHandle_t* handle) {
                           *handle = new cudnnContext{current_card()};
                           return CUDNN_STATUS_SUCCESS;
                         },
                         [](cudnnHandle_t handle) {
                           delete handle;
                           return CUDNN_STATUS_SUCCESS;
                         },
                         [](cudnnHandle_t handle, cudaStream_t stream) {
                           handle->stream = stream;
                           return CUDNN_STATUS_SUCCESS;
                         },
                         create_descriptor,
                         destroy_descriptor,
                         set_attribute,
                         get_attribute,
                         finalize,
                         simulated::execute};
  return api;
}
