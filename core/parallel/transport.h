#pragma once

namespace voxwarp {

/// Carries bytes between the processes of a job. It lives in a module of its own (mpi/), so that
/// the program starts where MPI is not installed. One thread uses it at a time. Failures are thrown
/// as std::runtime_error.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int process() const = 0;
  virtual int processes() const = 0;

  /// Starts sending `bytes` to every process; they arrive in the order of their senders.
  virtual void start_all_gather(const void* sent, void* received, int bytes) = 0;
  /// The same, but process p gets the p-th run of `bytes`.
  virtual void start_all_to_all(const void* sent, void* received, int bytes) = 0;
  /// Advances the exchange that was started last.
  virtual bool is_done() = 0;

  /// Any thread may call it.
  virtual void mark_failed() noexcept = 0;
  /// Every process calls it once, as it ends. After a failure, it ends all of them with `status`.
  virtual void leave(int status) noexcept = 0;
};

/// The module's one entry point. The transport lasts as long as the process.
extern "C" Transport* voxwarp_start_transport();

}  // namespace voxwarp
