
#include <algorithm>
#include <numeric>

#include "core/cuda/convolution_plan.h"
#include "core/cuda/gpu_device.h"
#include "core/log.h"
#include "core/tensor.h"

namespace voxwarp::gpu {
namespace {

/// The share of a card's memory that a workspace may take, unless every plan needs more. It goes
/// by the whole and not by what is free, so that other users of the card do not change the result.
constexpr std::size_t kWorkspacesPerCard = 8;

int alignment_of(const void* pointer) {
  return static_cast<int>(std::gcd(reinterpret_cast<std::uintptr_t>(pointer), 16U));
}

class CudnnConvolver final : public Convolver {
 public:
  explicit CudnnConvolver(GpuDevice& device)
      : device_(device), api_(cudnn()), handle_(nullptr, api_.destroy) {
    cudnnHandle_t handle = nullptr;
    api_.check(api_.create(&handle), "cudnnCreate");
    handle_.reset(handle);
    api_.check(api_.set_stream(handle, device.stream()), "cudnnSetStream");
  }

  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    run(Pass::forward, problem, {input.raw(), weights.raw(), output.raw()});
  }
  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    run(Pass::data_gradient, problem, {input_gradient.raw(), weights.raw(), output_gradient.raw()});
  }
  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    run(Pass::weight_gradient, problem,
        {input.raw(), weights_gradient.raw(), output_gradient.raw()});
  }

 private:
  void run(Pass pass, const ConvolutionProblem& problem, const PerTensor<void*>& tensors) {
    ConvolutionTask task{pass, problem};
    std::transform(tensors.begin(), tensors.end(), task.alignment.begin(), alignment_of);
    ConvolutionPlan& plan = cached_plan(task);
    for (;;) {
      const Tensor workspace = workspace_for(task, plan);
      const cudnnStatus_t status = execute(api_, handle_.get(), plan, tensors, workspace.raw());
      if (status == CUDNN_STATUS_SUCCESS) return;
      // An engine may decline or fail only now. The next one overwrites whatever it has queued.
      const std::string failure = api_.explain(status, "the " + to_string(task));
      // No engine can help if the card itself has failed, which this reports.
      device_.synchronize();
      if (!replace(plan, task, budget())) throw RunError("{}", failure);
      if (CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED) {
        log_warning("{} tries another of cuDNN's engines after {}", device_.name(), failure);
      }
    }
  }

  // A network has some dozens of tasks, so a list is quick enough.
  ConvolutionPlan& cached_plan(const ConvolutionTask& task) {
    const auto is_it = [&](const auto& entry) { return entry.first == task; };
    if (const auto found = std::find_if(plans_.begin(), plans_.end(), is_it);
        found != plans_.end()) {
      return found->second;
    }
    std::optional<ConvolutionPlan> plan = find_plan(task, {budget()});
    if (!plan) plan = find_plan(task, {});
    if (!plan) {
      throw RunError(
          "cuDNN has no way to compute the {} on {}\n"
          "  try train.deterministic: false, another train.precision or a newer cuDNN",
          to_string(task), device_.name());
    }
    if (!plan->uses_tensor_cores) warn_if_huge(task);
    return plans_.emplace_back(task, *plan).second;
  }

  void warn_if_huge(const ConvolutionTask& task) {
    const Index largest = std::max(task.problem.input.elements(), task.problem.output.elements());
    if (largest <= INT32_MAX || std::exchange(has_warned_of_size_, true)) return;
    log_warning(
        "the {} has 2^31 values or more, for which cuDNN has only a slow engine\n"
        "  raise train.accumulate, or lower the batch, the shape or the channels",
        to_string(task));
  }

  /// Falls back on plans that need less, for good, if there is not enough memory.
  Tensor workspace_for(const ConvolutionTask& task, ConvolutionPlan& plan) {
    constexpr int kUnit = MemoryPool::kAlignment;
    while (plan.workspace_bytes > 0) {
      const auto units = static_cast<int>((plan.workspace_bytes + kUnit - 1) / kUnit);
      try {
        return Tensor::uninitialised(device_, Shape::per_sample(units, kUnit), DType::uint8);
      } catch (const OutOfMemory&) {
        if (!replace(plan, task, plan.workspace_bytes / 2)) throw;
      }
      if (std::exchange(has_warned_of_memory_, true)) continue;
      log_warning("{} is short of memory: convolutions may be slower, and differ in their rounding",
                  device_.name());
    }
    return {};
  }

  bool replace(ConvolutionPlan& plan, const ConvolutionTask& task, std::size_t workspace_bytes) {
    const std::optional<ConvolutionPlan> next = find_plan(task, {workspace_bytes, plan.rank + 1});
    if (!next) return false;
    retired_.push_back(std::exchange(plan, *next));
    return true;
  }

  std::optional<ConvolutionPlan> find_plan(const ConvolutionTask& task, const PlanLimits& limits) {
    return plan_convolution(api_, handle_.get(), task, device_.numerics(), limits);
  }

  std::size_t budget() const { return device_.card().memory_bytes / kWorkspacesPerCard; }

  GpuDevice& device_;
  const Cudnn& api_;
  std::unique_ptr<cudnnContext, decltype(Cudnn::destroy)> handle_;
  std::vector<std::pair<ConvolutionTask, ConvolutionPlan>> plans_;
  /// Queued work may still be running their kernels.
  std::vector<ConvolutionPlan> retired_;
  bool has_warned_of_memory_ = false;
  bool has_warned_of_size_ = false;
};

}  // namespace

std::unique_ptr<Convolver> make_convolver(GpuDevice& device) {
  return std::make_unique<CudnnConvolver>(device);
}

}  // namespace voxwarp::gpu
