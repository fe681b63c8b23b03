#include <atomic>
#include <bit>

#include "core/cuda/gpu_device.h"
#include "core/cuda/nccl.h"
#include "core/tensor.h"

namespace voxwarp::gpu {
namespace {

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

  void all_reduce(const Tensor& tensor) override {
    const TraceRange range("all-reduce");
    last_sign_of_life_ = Clock::now();
    const ncclDataType_t type = tensor.dtype() == DType::float64 ? ncclFloat64 : ncclFloat32;
    settle(api_.all_reduce(tensor.raw(), tensor.raw(), tensor.elements(), type, ncclSum, handle_,
                           device_.stream()),
           "ncclAllReduce");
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
  ncclComm_t handle_ = nullptr;
  std::atomic<Clock::time_point> last_sign_of_life_{kNothingUnfinished};
};

}  // namespace

void expect_collectives() { nccl(); }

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
