#include "workflow/host.h"

#include <fmt/ranges.h>

#include "core/error.h"

namespace voxwarp {

Host& host() {
  static Host own{std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path(),
                  "voxwarp " VOXWARP_VERSION};
  return own;
}

JobRequest job_request(const Devices& devices) {
  constexpr int kMostReplicas = 256;
  constexpr int kMostThreads = 4096;
  constexpr double kLongestTimeout = 1e7;
  JobRequest request = host().launch;
  request.gpus = devices.gpus.value_or(std::vector<int>{});
  for (const int gpu : request.gpus) {
    if (gpu < 0) throw InputError("there is no GPU {}: they are numbered from 0", gpu);
  }
  if (devices.replicas) {
    if (*devices.replicas < 1 || *devices.replicas > kMostReplicas)
      throw InputError("--replicas {}: expected 1 to {}", *devices.replicas, kMostReplicas);
    if (!request.gpus.empty()) {
      throw InputError(
          "--replicas is for the CPU, so it cannot go with --gpu {}\n"
          "  --gpu runs one replica for each entry; --gpu 0,0 runs two on one card",
          fmt::join(request.gpus, ","));
    }
  }
  if (request.gpus.empty()) request.cpu_replicas = devices.replicas.value_or(devices.gpus ? 1 : 0);
  if (devices.threads > kMostThreads)
    throw InputError("--num_workers {}: expected at most {}, or 0 for all the cores",
                     devices.threads, kMostThreads);
  request.threads = std::max(devices.threads, 0);
  request.records_graphs = devices.records_cuda_graphs;
  if (!(devices.timeout_seconds > 0 && devices.timeout_seconds <= kLongestTimeout))
    throw InputError("--replica_timeout {}: expected seconds, above 0 and at most {:.0f}",
                     devices.timeout_seconds, kLongestTimeout);
  request.timeouts.collective = Seconds(devices.timeout_seconds);
  request.timeouts.grace = std::min(request.timeouts.grace, request.timeouts.collective);
  return request;
}

}  // namespace voxwarp
