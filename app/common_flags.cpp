#include "app/common_flags.h"

#include <algorithm>
#include <string_view>

#include "app/launch.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"
#include "deepreg/older_layout.h"
#include "engine/config/yaml.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

fs::path find_config(const std::string& name) {
  fs::path path = expand_home(name);
  std::error_code error;
  if (fs::exists(path, error) || error) return path;
  std::vector<std::string> shipped;
  for (const auto& entry : fs::directory_iterator(shipped_config_folder(), error)) {
    if (entry.path().extension() != ".yaml") continue;
    if (entry.path().filename() == path || entry.path().stem() == path) {
      log_info("using the shipped config {}", fs::canonical(entry.path()).string());
      return entry.path();
    }
    shipped.push_back(entry.path().filename());
  }
  std::ranges::sort(shipped);
  throw InputError("cannot find the config {} from {}\n  the shipped configs are: {}", name,
                   fs::current_path().string(), join_names({shipped.begin(), shipped.end()}));
}

constexpr int kMostReplicas = 256;
constexpr int kMostThreads = 4096;
constexpr double kLongestTimeout = 1e7;

std::vector<int> parse_gpus(std::string_view list) {
  std::vector<int> gpus;
  for (const std::string& entry : split_at_commas(list)) {
    const int index = to_number<int>(entry).value_or(-1);
    if (index < 0) {
      throw InputError(
          "--gpu {}: \"{}\" is not the number of a GPU\n"
          "  give numbers from 0 with commas, such as --gpu 0,1, or --gpu \"\" for the CPU",
          list, entry);
    }
    gpus.push_back(index);
  }
  return gpus;
}

}  // namespace

fs::path shipped_config_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/voxwarp/configs";
}

Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments, Setting base) {
  std::vector<fs::path> files(names.size());
  std::ranges::transform(names, files.begin(), find_config);
  return layer_configs(files, assignments, std::move(base), translate_older_layout);
}

void declare_device_flags(Flags& flags, DeviceFlags& devices) {
  flags.add("--gpu,-g", devices.gpu,
            "such as 0,1, or \"\" for the CPU (default: the visible GPUs)");
  flags.add("--replicas", devices.replicas, "run this many replicas on the CPU");
  flags.add("--num_workers", devices.num_workers, "threads (default: all the cores)");
  flags.add("--replica_timeout", devices.replica_timeout,
            "the seconds that a replica waits for the others (default 600)");
  flags.add("--gpu_allow_growth,-gr", devices.gpu_allow_growth,
            "accepted from DeepReg's scripts: GPU memory always grows on demand");
}

JobRequest to_job_request(const DeviceFlags& flags) {
  JobRequest request = launched_job_request();
  if (flags.gpu) request.gpus = parse_gpus(*flags.gpu);
  if (flags.replicas) {
    if (*flags.replicas < 1 || *flags.replicas > kMostReplicas) {
      throw InputError("--replicas {}: expected 1 to {}", *flags.replicas, kMostReplicas);
    }
    if (!request.gpus.empty()) {
      throw InputError(
          "--replicas is for the CPU, so it cannot go with --gpu {}\n"
          "  --gpu runs one replica for each entry; --gpu 0,0 runs two on one card",
          *flags.gpu);
    }
  }
  if (request.gpus.empty()) request.cpu_replicas = flags.replicas.value_or(flags.gpu ? 1 : 0);

  if (flags.num_workers > kMostThreads) {
    throw InputError("--num_workers {}: expected at most {}, or 0 for all the cores",
                     flags.num_workers, kMostThreads);
  }
  request.threads = std::max(flags.num_workers, 0);
  if (!(flags.replica_timeout > 0 && flags.replica_timeout <= kLongestTimeout)) {
    throw InputError("--replica_timeout {}: expected seconds, above 0 and at most {:.0f}",
                     flags.replica_timeout, kLongestTimeout);
  }
  request.timeouts.collective = Seconds(flags.replica_timeout);
  request.timeouts.grace = std::min(request.timeouts.grace, request.timeouts.collective);
  return request;
}

}  // namespace voxwarp
