#pragma once

#include <exception>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/cuda/gpu.h"
#include "core/device.h"
#include "core/dtype.h"
#include "core/parallel/processes.h"
#include "core/parallel/replica_group.h"

namespace voxwarp {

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
  /// Without a network, a GPU needs no cuDNN.
  bool convolves = true;
  /// See gpu::Numerics.
  bool is_wary = true;
  bool records_graphs = true;
  Timeouts timeouts;
  /// Gives the link to the other processes. Without one, the job is this process alone.
  std::function<Transport*()> connect;
  /// Gets the first error if a replica has not unwound within `grace`. A thread cannot be killed,
  /// so all that it can do is end the process. Without it, the job goes on waiting.
  std::function<void(const std::exception_ptr& error, Seconds grace)> on_stuck_replica;
};

/// Which replica of a job runs where, and how.
struct Layout {
  /// Of the local replicas; none on the CPU.
  std::vector<gpu::Card> cards;
  int local_replicas = 1;
  /// The rank of this process's first replica.
  int first_rank = 0;
  int threads_per_replica = 1;
  int processes_on_machine = 1;
  /// Of all the replicas, by rank.
  std::vector<std::string> device_names;
  gpu::Numerics numerics;
  /// Otherwise sums pass through the host's memory.
  bool uses_nccl = false;
};

/// Settles it with the other processes. Throws InputError.
Layout lay_out(const JobRequest& request, Processes& processes);

/// The replicas of one piece of work: threads of this process, and of those that the request
/// connects it to. Every process makes the same Job and makes the same calls on it.
class Job {
 public:
  /// Throws InputError if a device that was asked for cannot be used, or cannot do the precision.
  explicit Job(const JobRequest& request);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Over all processes.
  int replicas() const { return static_cast<int>(device_names().size()); }
  int local_replicas() const { return layout_.local_replicas; }
  /// This one included. They share its memory.
  int processes_on_machine() const { return layout_.processes_on_machine; }
  /// Each replica's device, by rank, with its machine if there are several processes.
  const std::vector<std::string>& device_names() const { return layout_.device_names; }
  /// Whether this process holds replica 0, which alone writes files.
  bool writes() const { return layout_.first_rank == 0; }
  DeviceKind device_kind() const {
    return layout_.cards.empty() ? DeviceKind::cpu : DeviceKind::gpu;
  }
  /// The one in effect: always float32 on the CPU.
  Precision precision() const { return layout_.numerics.precision; }
  /// Each local replica's share of the cores: for its kernels on the CPU, and for loading data.
  int threads_per_replica() const { return layout_.threads_per_replica; }

  /// Calls `body` on one thread for each local replica, with a fresh device that is current there,
  /// and returns when all the replicas of the job have returned.
  ///
  /// When one throws, the others are unwound from their next collective call, and the first error
  /// is rethrown. A process that ends after an error takes the other processes with it, so a body
  /// that stops for a reason that is no failure must return, on every replica.
  void run(const std::function<void(Device&, ReplicaGroup&)>& body);

 private:
  JobRequest request_;
  Processes processes_;
  Layout layout_;
};

}  // namespace voxwarp
