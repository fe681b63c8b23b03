#pragma once

#include <array>
#include <limits>
#include <memory>
#include <optional>

#include "core/convolver.h"
#include "core/cuda/cudnn.h"
#include "core/cuda/gpu.h"

namespace voxwarp::gpu {

/// Everything that a plan depends on.
struct ConvolutionTask {
  Pass pass = Pass::forward;
  ConvolutionProblem problem;
  /// In bytes. The fast engines need 16, and none needs more.
  PerTensor<int> alignment{16, 16, 16};

  bool operator==(const ConvolutionTask&) const = default;
};

std::string to_string(const ConvolutionTask& task);

struct ConvolutionPlan {
  Pass pass;
  Descriptor descriptor;
  std::size_t workspace_bytes;
  bool uses_tensor_cores;
  /// Among the engines that suit the task, the best first.
  int rank;
};

struct PlanLimits {
  std::size_t workspace_bytes = std::numeric_limits<std::size_t>::max();
  int first_rank = 0;
};

/// The plan that cuDNN's heuristics expect to be fastest, among those that honour `numerics` and
/// `limits`. Nothing is timed, so every run on the same kind of card makes the same choice.
std::optional<ConvolutionPlan> plan_convolution(const Cudnn& api, cudnnHandle_t handle,
                                                const ConvolutionTask& task,
                                                const Numerics& numerics,
                                                const PlanLimits& limits = {});

/// Queues the plan on the handle's stream.
cudnnStatus_t execute(const Cudnn& api, cudnnHandle_t handle, const ConvolutionPlan& plan,
                      const PerTensor<void*>& tensors, void* workspace);

class GpuDevice;

/// Convolutions by cuDNN, on the stream of `device`, which must be current.
std::unique_ptr<Convolver> make_convolver(GpuDevice& device);

}  // namespace voxwarp::gpu
