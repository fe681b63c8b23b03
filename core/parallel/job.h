#pragma once

#include <exception>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/dtype.h"
#include "core/parallel/replica_group.h"
#include "core/parallel/timeouts.h"

namespace voxwarp {

class Transport;

/// Where the user wants the work done. With neither `gpus` nor `cpu_replicas`: on the visible GPUs,
/// or else on the CPU, with a line that says why.
struct JobRequest {
  /// One replica for each entry; a card may appear twice. MPI processes that see the same cards
  /// divide the list among themselves.
  std::vector<int> gpus;
  /// In each process. They share its cores.
  int cpu_replicas = 0;
  /// Limits the automatic choice alone, over all processes.
  int most_replicas = std::numeric_limits<int>::max();
  /// For this whole process; zero for its share of the cores.
  int threads = 0;
  /// Default: tf32 if every card has it, and otherwise float32.
  std::optional<Precision> precision;
  bool deterministic = true;
  Timeouts timeouts;
  /// Gives the link to the other processes. Without one, the job is this process alone.
  std::function<Transport*()> connect;
  /// Gets the first error if a replica has not unwound within `grace`. A thread cannot be killed,
  /// so all that it can do is end the process. Without it, the job goes on waiting.
  std::function<void(const std::exception_ptr& error, Seconds grace)> on_stuck_replica;
};

/// The replicas of one piece of work: threads of this process, and of those that the request
/// connects it to. Every process makes the same Job and makes the same calls on it.
class Job {
 public:
  /// Throws InputError if a device that was asked for cannot be used, or cannot do the precision.
  explicit Job(const JobRequest& request);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// Over all processes.
  int replicas() const { return static_cast<int>(device_names().size()); }
  int local_replicas() const;
  /// This one included. They share its memory.
  int processes_on_machine() const;
  /// Each replica's device, by rank, with its machine if there are several processes.
  const std::vector<std::string>& device_names() const;
  /// Whether this process holds replica 0, which alone writes files.
  bool writes() const;
  DeviceKind device_kind() const;
  /// The one in effect: always float32 on the CPU.
  Precision precision() const;
  /// Each local replica's share of the cores: for its kernels on the CPU, and for loading data.
  int threads_per_replica() const;

  /// Calls `body` on one thread for each local replica, with a fresh device that is current there,
  /// and returns when all the replicas of the job have returned.
  ///
  /// When one throws, the others are unwound from their next collective call, and the first error
  /// is rethrown. A process that ends after an error takes the other processes with it, so a body
  /// that stops for a reason that is no failure must return, on every replica.
  void run(const std::function<void(Device&, ReplicaGroup&)>& body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxwarp
