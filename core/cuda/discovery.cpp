// Finds the cards, and turns each way in which that fails into a cause and a remedy.
#include <cstdlib>

#include "core/cuda/cudnn.h"
#include "core/cuda/gpu_device.h"
#include "core/cuda/library_search.h"
#include "core/cuda/nccl.h"
#include "core/gpu/fold_kernel.h"
#include "core/tensor.h"

namespace voxwarp::gpu {
namespace {

/// "12.4" for 12040.
std::string cuda_release(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// The newest CUDA that the driver supports; zero without one.
int driver_cuda_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

[[noreturn]] void explain_no_cards(cudaError_t code) {
  constexpr bool kIsCuda12 = CUDART_VERSION < 13000;
  constexpr int kOldestDriver = kIsCuda12 ? 525 : 580;
  const int driver = driver_cuda_version();
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  if (code == cudaErrorInsufficientDriver && driver == 0) {
    throw Unavailable(
        "there is no NVIDIA driver on this machine\n"
        "  ask the cluster for a node with a GPU, start a container with --gpus all or --nv, or "
        "install driver {} or later",
        kOldestDriver);
  }
  if (code == cudaErrorInsufficientDriver) {
    throw Unavailable(
        "the NVIDIA driver is too old: it supports CUDA {}, and this voxwarp was built with {}\n"
        "  install driver {} or later{}",
        cuda_release(driver), cuda_release(CUDART_VERSION), kOldestDriver,
        kIsCuda12 ? "" : ", or build voxwarp with CUDA 12");
  }
  if (code == cudaErrorStubLibrary) {
    throw Unavailable(
        "the toolkit's stub of libcuda was loaded in place of the driver\n"
        "  take the stubs folder out of LD_LIBRARY_PATH");
  }
  if (code == cudaErrorSystemDriverMismatch) {
    throw Unavailable(
        "the NVIDIA driver's library and kernel module are of different versions\n"
        "  the machine needs a restart after a driver's update");
  }
  if (code == cudaErrorNoDevice && mask != nullptr) {
    throw Unavailable(
        "no GPU is visible with CUDA_VISIBLE_DEVICES=\"{}\"\n"
        "  correct that variable, or ask the scheduler for a GPU",
        mask);
  }
  throw Unavailable("the NVIDIA driver finds no GPU: {}\n  see whether nvidia-smi does",
                    cudaGetErrorString(code));
}

Card describe_card(int index) {
  cudaDeviceProp properties{};
  if (const cudaError_t code = cudaGetDeviceProperties(&properties, index); code != cudaSuccess) {
    explain_no_cards(code);
  }
  std::string uuid;
  for (const unsigned char byte : properties.uuid.bytes) uuid += fmt::format("{:02x}", byte);
  return {index, properties.name, 10 * properties.major + properties.minor,
          properties.totalGlobalMem, uuid};
}

/// Kernels are loaded at their first launch, so only a launch shows that the card can run them.
void run_trial_kernel(const Card& card) {
  GpuDevice device(card, {});
  const Tensor numbers = Tensor::zeros(device, Shape::vector(2), DType::float64);
  auto* first = numbers.data<double>();
  launch(device, Shape{}, FoldLanes<double>{first, Shape{}, 1, first + 1});
  device.synchronize();
}

[[noreturn]] void explain_unusable(const Card& card, const CudaError& error) {
  switch (error.code()) {
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      throw Unavailable(
          "this voxwarp has no code for {}: its compute capability is {}.{}, and the build is for "
          "{}.{} and later\n"
          "  build with VOXWARP_CUDA_ARCHITECTURES={}; 7.0 needs CUDA 12, and none older will work",
          name_of(card), card.capability / 10, card.capability % 10, VOXWARP_OLDEST_CAPABILITY / 10,
          VOXWARP_OLDEST_CAPABILITY % 10, card.capability);
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
      throw Unavailable(
          "this voxwarp has no ready code for {}, and the driver cannot translate it\n"
          "  install a driver for CUDA {} or later, or build with VOXWARP_CUDA_ARCHITECTURES={}",
          name_of(card), cuda_release(CUDART_VERSION), card.capability);
    case cudaErrorDevicesUnavailable:
    case cudaErrorMemoryAllocation:
      throw Unavailable("{} is busy or full: {}\n  nvidia-smi shows what is using it",
                        name_of(card), cudaGetErrorString(error.code()));
    default:
      throw Unavailable("{} cannot run a kernel: {}\n  nvidia-smi shows its state", name_of(card),
                        error.what());
  }
}

int cudnn_version() { return static_cast<int>(cudnn().get_version()); }

template <class Describe>
Component component(const char* name, const Describe& describe) {
  try {
    return {name, describe()};
  } catch (const Unavailable& error) {
    return {name, error.what()};
  }
}

}  // namespace

std::vector<Card> visible_cards() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code != cudaSuccess) explain_no_cards(code);
  if (count == 0) explain_no_cards(cudaErrorNoDevice);
  std::vector<Card> cards;
  cards.reserve(count);
  for (int index = 0; index < count; ++index) cards.push_back(describe_card(index));
  return cards;
}

void expect_usable(const Card& card) {
  try {
    run_trial_kernel(card);
  } catch (const CudaError& error) {
    explain_unusable(card, error);
  } catch (const OutOfMemory&) {
    explain_unusable(card, CudaError(cudaErrorMemoryAllocation, "cudaMalloc"));
  }
}

void expect_convolutions(const Card& card) {
  const int needed = static_cast<int>(cudnn().get_cudart_version()) / 1000;
  if (const int driver = driver_cuda_version(); driver / 1000 < needed) {
    throw Unavailable(
        "{} is for CUDA {}, but the driver supports only {}\n"
        "  put a cuDNN 9 for CUDA {} on LD_LIBRARY_PATH",
        cudnn().path, needed, cuda_release(driver), driver / 1000);
  }
  if (card.capability < 75 && cudnn_version() >= 91100) {
    throw Unavailable("cuDNN {} no longer supports {}\n  put cuDNN 9.7 on LD_LIBRARY_PATH",
                      dotted(cudnn_version()), name_of(card));
  }
}

// PyTorch's pull request 167024 reports a broken tf32 kernel in these versions. The wrong 16-bit
// results of its issue 163539 are for tensors with channels first, which ours are not, and every
// plan is tried on noise before it is used.
std::string tf32_fault() {
  const int version = cudnn_version();
  if (version < 91002 || version > 91500) return {};
  return fmt::format(
      "cuDNN {} is known to give wrong 3D convolutions in tf32\n"
      "  put a cuDNN later than 9.15.0, or earlier than 9.10.2, on LD_LIBRARY_PATH",
      dotted(version));
}

std::vector<Component> components() {
  const int driver = driver_cuda_version();
  const auto describe_cudnn = [] {
    const std::string fault = tf32_fault();
    return fault.empty() ? fmt::format("{} ({})", dotted(cudnn_version()), cudnn().path) : fault;
  };
  return {{"driver", driver == 0 ? "none" : "for CUDA up to " + cuda_release(driver)},
          {"CUDA", fmt::format("{}, with kernels for compute capability {}.{} and later",
                               cuda_release(CUDART_VERSION), VOXWARP_OLDEST_CAPABILITY / 10,
                               VOXWARP_OLDEST_CAPABILITY % 10)},
          component("cuDNN", describe_cudnn),
          component("NCCL",
                    [] { return fmt::format("{} ({})", dotted(nccl().version()), nccl().path); })};
}

}  // namespace voxwarp::gpu
