// What a GPU back end offers the rest of the program. A program links one of three: CUDA, none
// (absent_gpu.cpp) or the tests' simulation. Nothing touches CUDA before the first call here.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/dtype.h"
#include "core/error.h"

namespace voxwarp {
class Tensor;
}

namespace voxwarp::gpu {

/// Why GPUs, or one of them, cannot be used: the cause on the first line, then the remedy.
class Unavailable : public InputError {
 public:
  using InputError::InputError;
};

struct Card {
  /// Counted within CUDA_VISIBLE_DEVICES.
  int index = 0;
  std::string name;
  /// 86 for compute capability 8.6.
  int capability = 0;
  std::size_t memory_bytes = 0;
  /// The same in every process that sees this card.
  std::string uuid;
};

/// "GPU 1 (NVIDIA A100)"
inline std::string name_of(const Card& card) {
  return fmt::format("GPU {} ({})", card.index, card.name);
}

/// At least one; throws Unavailable.
std::vector<Card> visible_cards();

/// Runs a kernel on the card; throws Unavailable.
void expect_usable(const Card& card);
/// Loads cuDNN, which must suit the card; throws Unavailable.
void expect_convolutions(const Card& card);

/// Why the installed cuDNN must not round float32 to tf32; empty if it may.
std::string tf32_fault();

struct Numerics {
  Precision precision = Precision::float32;
  /// Rules out the convolution engines whose sums depend on timing.
  bool deterministic = true;
  /// Checks each tuned kernel and each of cuDNN's plans on the card, before its first use.
  bool is_wary = false;
  /// Whether Device::record makes CUDA graphs.
  bool records_graphs = true;
  /// In a mixed precision, whether the layers that stay in float32 may be rounded to tf32.
  bool allows_tf32 = true;

  /// That of a convolution whose tensors are float32.
  Precision of_float32_layers() const { return allows_tf32 ? precision : Precision::float32; }
};

/// The device is current on the calling thread.
std::unique_ptr<Device> open(const Card& card, const Numerics& numerics);
/// The same, with its work queued on a cudaStream_t that the caller owns and that outlives it.
std::unique_ptr<Device> open_on_stream(const Card& card, void* stream);

/// Puts back the card that was the thread's current one when this was made.
class CurrentCardGuard {
 public:
  CurrentCardGuard();
  CurrentCardGuard(const CurrentCardGuard&) = delete;
  CurrentCardGuard& operator=(const CurrentCardGuard&) = delete;
  ~CurrentCardGuard();

 private:
  int card_ = 0;
};

struct Component {
  std::string name;
  /// Its version, or what is wrong with it.
  std::string state;
};

/// The driver and the libraries, whether or not they work.
std::vector<Component> components();

/// Labels the work that this thread queues while it lives, for NVIDIA's profilers. Without one it
/// does nothing, and it never starts CUDA.
class TraceRange {
 public:
  explicit TraceRange(const char* name) { begin(name); }
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange() { end(); }

 private:
  static void begin(const char* name);
  static void end();
};

enum class SumOrder { in_turn, aside };

/// Sums tensors over replicas that each have a card of their own. One that is destroyed before
/// `finish` cancels its unfinished sums.
class Communicator {
 public:
  virtual ~Communicator() = default;
  /// Queues the sum behind the device's other work. One `aside` holds up later work only from the
  /// next `await_sums` or sum on.
  virtual void all_reduce(const Tensor& tensor, SumOrder order) = 0;
  virtual void await_sums() = 0;
  /// Every replica calls it after its last sum.
  virtual void finish() = 0;
  /// How long the replica has shown no sign of life with a sum unfinished, as when it is held
  /// inside the driver. Any thread may ask.
  virtual std::chrono::duration<double> stalled_for() const = 0;
};

using CommunicatorId = std::array<std::byte, 128>;

/// Loads and sets up NCCL, before any other thread uses it; throws Unavailable.
void expect_collectives(const Numerics& numerics);

/// One replica makes it, and hands it to all the others.
CommunicatorId new_communicator_id();

struct Membership {
  CommunicatorId id{};
  int rank = 0;
  int size = 1;
  /// Called again and again with the time that a wait has taken; it throws to give up.
  std::function<void(std::chrono::duration<double>)> while_waiting;
};

/// Every replica calls it at the same time, on its own thread.
std::unique_ptr<Communicator> connect(Device& device, const Membership& membership);

}  // namespace voxwarp::gpu
