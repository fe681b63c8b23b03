
#include <algorithm>
#include <numeric>

#include "core/cuda/convolution_plan.h"
#include "core/cuda/gpu_device.h"
#include "core/gpu/plain_convolution.h"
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

PerTensor<void*> addresses_of(const PerTensor<Tensor>& tensors) {
  return {tensors[0].raw(), tensors[1].raw(), tensors[2].raw()};
}

struct Choice {
  enum class State { unchecked, trusted, all_wrong };

  ConvolutionTask task;
  ConvolutionPlan plan;
  State state;
  bool has_warned = false;
};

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
    run(Pass::forward, problem, {input, weights, output});
  }
  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    run(Pass::data_gradient, problem, {input_gradient, weights, output_gradient});
  }
  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    run(Pass::weight_gradient, problem, {input, weights_gradient, output_gradient});
  }

 private:
  void run(Pass pass, const ConvolutionProblem& problem, const PerTensor<Tensor>& tensors) {
    ConvolutionTask task{pass, problem};
    std::ranges::transform(addresses_of(tensors), task.alignment.begin(), alignment_of);
    Choice& choice = cached_choice(task);
    // Queuing a plan can replace it by one that has yet to be checked.
    do {
      while (choice.state == Choice::State::unchecked)
        check(choice, operands_to_check(choice, tensors));
      if (choice.state == Choice::State::all_wrong) return convolve_plainly(pass, problem, tensors);
      queue(choice, tensors);
    } while (choice.state != Choice::State::trusted);
  }

  /// The noise must leave room for the workspace, or the check would cost the run its best plan.
  PerTensor<Tensor> operands_to_check(Choice& choice, const PerTensor<Tensor>& tensors) {
    const Tensor room = workspace_for(choice);
    return with_noise(choice.task.pass, tensors);
  }

  void check(Choice& choice, const PerTensor<Tensor>& tensors) {
    const auto& [pass, problem, alignment] = choice.task;
    queue(choice, tensors);
    const double error = convolution_error(pass, problem, tensors);
    choice.state = Choice::State::trusted;
    if (error <= allowed_convolution_error(pass, problem, device_.numerics().of_float32_layers()))
      return;
    if (!std::exchange(choice.has_warned, true)) {
      log_warning(
          "cuDNN GIVES WRONG RESULTS on {} for the {}: a relative error of {:.1e}\n  its other "
          "engines are checked in turn; use another cuDNN, and report this",
          device_.name(), to_string(choice.task), error);
    }
    if (replace(choice, budget())) return;
    choice.state = Choice::State::all_wrong;
    log_warning("all of them are wrong, so a plain kernel takes over, which is very slow");
  }

  void queue(Choice& choice, const PerTensor<Tensor>& tensors) {
    const ConvolutionTask& task = choice.task;
    for (;;) {
      const Tensor workspace = workspace_for(choice);
      device_.flush();
      const cudnnStatus_t status =
          execute(api_, handle_.get(), choice.plan, addresses_of(tensors), workspace.raw());
      if (status == CUDNN_STATUS_SUCCESS) return;
      // An engine may decline or fail only now. The next one overwrites whatever it has queued.
      const std::string failure = api_.explain(status, "the " + to_string(task));
      // No engine can help if the card itself has failed, which this reports.
      device_.synchronize();
      if (!replace(choice, budget())) throw RunError("{}", failure);
      if (CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED) {
        log_warning("{} tries another of cuDNN's engines after {}", device_.name(), failure);
      }
    }
  }

  // A network has some dozens of tasks, so a list is quick enough.
  Choice& cached_choice(const ConvolutionTask& task) {
    if (const auto found = std::ranges::find(choices_, task, &Choice::task);
        found != choices_.end())
      return *found;
    std::optional<ConvolutionPlan> plan = find_plan(task, {budget()});
    if (!plan) plan = find_plan(task, {});
    if (!plan) {
      throw RunError(
          "cuDNN has no way to compute the {} on {}\n"
          "  try train.deterministic: false, another train.precision or a newer cuDNN",
          to_string(task), device_.name());
    }
    if (!plan->uses_tensor_cores) warn_if_huge(task);
    return choices_.emplace_back(Choice{task, *plan, first_state()});
  }

  Choice::State first_state() const {
    return device_.numerics().is_wary ? Choice::State::unchecked : Choice::State::trusted;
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
  Tensor workspace_for(Choice& choice) {
    const ConvolutionPlan& plan = choice.plan;
    constexpr int kUnit = MemoryPool::kAlignment;
    while (plan.workspace_bytes > 0) {
      const auto units = static_cast<int>((plan.workspace_bytes + kUnit - 1) / kUnit);
      try {
        return Tensor::uninitialised(device_, Shape::per_sample(units, kUnit), DType::uint8);
      } catch (const OutOfMemory&) {
        if (!replace(choice, plan.workspace_bytes / 2)) throw;
      }
      if (std::exchange(has_warned_of_memory_, true)) continue;
      log_warning("{} is short of memory: convolutions may be slower, and differ in their rounding",
                  device_.name());
    }
    return {};
  }

  bool replace(Choice& choice, std::size_t workspace_bytes) {
    const std::optional<ConvolutionPlan> next =
        find_plan(choice.task, {workspace_bytes, choice.plan.rank + 1});
    if (!next) return false;
    retired_.push_back(std::exchange(choice.plan, *next));
    choice.state = first_state();
    return true;
  }

  std::optional<ConvolutionPlan> find_plan(const ConvolutionTask& task, const PlanLimits& limits) {
    return plan_convolution(api_, handle_.get(), task, device_.numerics(), limits);
  }

  std::size_t budget() const { return device_.card().memory_bytes / kWorkspacesPerCard; }

  GpuDevice& device_;
  const Cudnn& api_;
  std::unique_ptr<cudnnContext, decltype(Cudnn::destroy)> handle_;
  std::vector<Choice> choices_;
  /// Queued work may still be running their kernels.
  std::vector<ConvolutionPlan> retired_;
  bool has_warned_of_memory_ = false;
  bool has_warned_of_size_ = false;
};

}  // namespace

std::unique_ptr<Convolver> make_convolver(GpuDevice& device) {
  expect_convolutions(device.card());
  return std::make_unique<CudnnConvolver>(device);
}

}  // namespace voxwarp::gpu
