#include "core/cuda/nccl.h"

#include <atomic>
#include <bit>
#include <cstdlib>

#include "core/cuda/gpu.h"
#include "core/cuda/gpu_device.h"
#include "core/cuda/library_search.h"
#include "core/log.h"
#include "core/tensor.h"

namespace voxwarp::gpu {
namespace {

/// The first with communicators that do not block, and so can be given up.
constexpr int kOldestVersion = 21400;
constexpr std::string_view kNcclRemedy = "put the folder of NCCL 2.14 or later on LD_LIBRARY_PATH";

using Clock = std::chrono::steady_clock;

/// Its NCCL calls do not block, so that its own thread can always give up and abort.
class NcclCommunicator final : public Communicator, private WaitObserver {
 public:
  NcclCommunicator(GpuDevice& device, const Membership& membership)
      : device_(device), api_(nccl()), membership_(membership) {}
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  ~NcclCommunicator() override {
    device_.set_wait_observer(nullptr);
    if (handle_ != nullptr) api_.abort(handle_);
  }

  /// Apart from the constructor, so that the destructor aborts a start that fails.
  void start() {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    settle(api_.init_rank(&handle_, membership_.size, std::bit_cast<ncclUniqueId>(membership_.id),
                          membership_.rank, &config),
           "ncclCommInitRankConfig");
    device_.set_wait_observer(this);
  }

  void all_reduce(const Tensor& tensor, SumOrder order) override {
    const TraceRange range("all-reduce");
    last_sign_of_life_ = Clock::now();
    // A communicator does one sum at a time.
    await_sums();
    is_aside_busy_ = order == SumOrder::aside;
    if (is_aside_busy_) follow(aside_.get(), device_.stream());
    const ncclDataType_t type = tensor.dtype() == DType::float64 ? ncclFloat64 : ncclFloat32;
    settle(api_.all_reduce(tensor.raw(), tensor.raw(), tensor.elements(), type, ncclSum, handle_,
                           is_aside_busy_ ? aside_.get() : device_.stream()),
           "ncclAllReduce");
  }

  void await_sums() override {
    if (std::exchange(is_aside_busy_, false)) follow(device_.stream(), aside_.get());
  }

  void finish() override {
    device_.set_wait_observer(nullptr);
    settle(api_.finalize(handle_), "ncclCommFinalize");
    api_.check(api_.destroy(std::exchange(handle_, nullptr)), "ncclCommDestroy");
  }

  Seconds stalled_for() const override {
    const Clock::time_point since = last_sign_of_life_;
    return since == kNothingUnfinished ? Seconds{0} : Clock::now() - since;
  }

 private:
  static constexpr Clock::time_point kNothingUnfinished{};

  /// Later work on `stream` waits for what `leader` has now.
  void follow(cudaStream_t stream, cudaStream_t leader) {
    check(cudaEventRecord(handover_.get(), leader), "cudaEventRecord");
    check(cudaStreamWaitEvent(stream, handover_.get(), 0), "cudaStreamWaitEvent");
  }

  /// Returns once the call has taken effect; for a sum, once it is on the stream.
  void settle(ncclResult_t result, const char* call) {
    api_.check(result, call);
    poll_until([&](Seconds waited) {
      if (state(call) == ncclSuccess) return true;
      membership_.while_waiting(waited);
      return false;
    });
  }

  ncclResult_t state(const char* call) const {
    ncclResult_t result = ncclSuccess;
    api_.check(api_.get_state(handle_, &result), "ncclCommGetAsyncError");
    api_.check(result, call);
    return result;
  }

  // After an error between the cards, the stream never finishes.
  void still_waiting(Seconds waited) override {
    state("a sum that was queued earlier");
    membership_.while_waiting(waited);
  }

  void all_work_done() override {
    state("a sum that was queued earlier");
    last_sign_of_life_ = kNothingUnfinished;
  }

  GpuDevice& device_;
  const Nccl& api_;
  Membership membership_;
  Stream aside_ = make_stream();
  Event handover_ = make_event();
  bool is_aside_busy_ = false;
  ncclComm_t handle_ = nullptr;
  std::atomic<Clock::time_point> last_sign_of_life_{kNothingUnfinished};
};

}  // namespace

void Nccl::check(ncclResult_t result, const char* call) const {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw RunError(
      "NCCL failed in {}: {}; {}\n"
      "  NCCL_DEBUG=INFO shows more; in a container, /dev/shm needs 1 GB or so",
      call, get_error_string(result), get_last_error(nullptr));
}

int Nccl::version() const {
  int code = 0;
  get_version(&code);
  return code;
}

Nccl load_nccl(const std::filesystem::path& usual) {
  const SharedLibrary library = find_library(usual.filename(), {usual.parent_path()});
  if (!library.is_loaded()) {
    throw Unavailable("NCCL cannot be loaded: {}\n  {}", library.failure(), kNcclRemedy);
  }
  const auto get_version = VOXWARP_FUNCTION(library, ncclGetVersion);
  if (Nccl{.get_version = get_version}.version() < kOldestVersion) {
    throw Unavailable("{} is too old\n  {}", library.path().string(), kNcclRemedy);
  }
  return {library.path(),
          get_version,
          VOXWARP_FUNCTION(library, ncclGetErrorString),
          VOXWARP_FUNCTION(library, ncclGetLastError),
          VOXWARP_FUNCTION(library, ncclGetUniqueId),
          VOXWARP_FUNCTION(library, ncclCommInitRankConfig),
          VOXWARP_FUNCTION(library, ncclCommGetAsyncError),
          VOXWARP_FUNCTION(library, ncclAllReduce),
          VOXWARP_FUNCTION(library, ncclCommFinalize),
          VOXWARP_FUNCTION(library, ncclCommDestroy),
          VOXWARP_FUNCTION(library, ncclCommAbort)};
}

void expect_collectives(const Numerics& numerics) {
  // Loading it may throw.
  nccl();
  if (!numerics.deterministic) return;
  // Sums within the switch (NVLS) differ from call to call, though all the ranks agree.
  setenv("NCCL_NVLS_ENABLE", "0", /*replace=*/0);
  if (const char* value = std::getenv("NCCL_NVLS_ENABLE");
      value != nullptr && std::string_view(value) != "0") {
    log_warning("NCCL_NVLS_ENABLE={} may keep this run from repeating bit for bit", value);
  }
}

CommunicatorId new_communicator_id() {
  ncclUniqueId id{};
  nccl().check(nccl().get_unique_id(&id), "ncclGetUniqueId");
  return std::bit_cast<CommunicatorId>(id);
}

std::unique_ptr<Communicator> connect(Device& device, const Membership& membership) {
  auto communicator = std::make_unique<NcclCommunicator>(GpuDevice::of(device), membership);
  communicator->start();
  return communicator;
}

}  // namespace voxwarp::gpu
