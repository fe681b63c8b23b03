#pragma once

#include <string>
#include <vector>

#include "core/cuda/gpu.h"
#include "core/parallel/job.h"
#include "core/parallel/processes.h"

namespace voxwarp {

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

}  // namespace voxwarp
