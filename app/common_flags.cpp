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

fs::path& install_prefix() {
  static fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  return prefix;
}

fs::path shipped_config_folder() { return install_prefix() / "share/voxwarp/configs"; }

Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments, Setting base) {
  std::vector<fs::path> files(names.size());
  std::ranges::transform(names, files.begin(), find_config);
  return layer_configs(files, assignments, std::move(base), translate_older_layout);
}

StageFlags::StageFlags(Flags& flags) {
  flags.add("--loss", loss_, "lncc (the default), or mind or gmi for different modalities");
  flags.add("--stages", stages_, "some of rigid,similarity,affine,deformable, in that order");
  flags.add("--sliding", sliding_, "let organs slide along each other, as lungs and livers do");
  flags.add("--config,--config_path,-c", configs_, "YAML files with a section register");
  flags.add("--set", assignments_, "changes to that, such as register.spacing=2");
}

Setting StageFlags::config() const {
  std::vector<std::string> assignments = assignments_;
  if (loss_) assignments.push_back("register.loss.image.name=" + *loss_);
  if (sliding_) assignments.emplace_back("register.sliding=true");
  Setting config = load_config(configs_, assignments);
  if (!stages_.empty()) config.section("register").set("stages", list_of(stages_));
  return config;
}

Setting list_of(const std::vector<std::string>& values) {
  Setting list = Setting::list();
  for (const std::string& value : values) {
    for (const std::string& word : split_at_commas(to_lower_case(value))) {
      if (!word.empty()) list.children.push_back(Setting::scalar(word));
    }
  }
  return list;
}

std::optional<Convention> convention_in(std::string_view flag,
                                        const std::optional<std::string>& value) {
  if (!value) return std::nullopt;
  return static_cast<Convention>(position_among(flag, to_lower_case(*value), kConventionNames));
}

Convention convention_for(const fs::path& out, std::optional<Convention> asked) {
  return asked.value_or(to_lower_case(out.extension().string()) == ".lta" ? Convention::lta
                                                                          : Convention::itk);
}

Interpolation interpolation_in(const std::string& value) {
  return static_cast<Interpolation>(position_among("--interpolation", to_lower_case(value),
                                                   {"linear", "nearest", "cubic", "label"}));
}

fs::path run_folder_in(const fs::path& log_dir, const std::string& exp_name) {
  fs::path folder = log_dir / (exp_name.empty() ? name_for_now() : exp_name);
  const fs::path name = fs::path(exp_name).lexically_normal();
  if (name.is_absolute() || (!name.empty() && *name.begin() == "..")) {
    log_warning("--exp_name leads out of --log_dir, so this writes to {}",
                fs::absolute(folder).lexically_normal().string());
  }
  return folder;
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

void declare_training_device_flags(Flags& flags, DeviceFlags& devices) {
  declare_device_flags(flags, devices);
  flags.add("--no_graphs", devices.no_graphs,
            "launch a GPU's kernels one by one, and not as a CUDA graph");
}

JobRequest to_job_request(const DeviceFlags& flags) {
  return to_job_request(flags, launched_job_request());
}

JobRequest to_job_request(const DeviceFlags& flags, JobRequest request) {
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
  request.records_graphs = !flags.no_graphs;
  if (!(flags.replica_timeout > 0 && flags.replica_timeout <= kLongestTimeout)) {
    throw InputError("--replica_timeout {}: expected seconds, above 0 and at most {:.0f}",
                     flags.replica_timeout, kLongestTimeout);
  }
  request.timeouts.collective = Seconds(flags.replica_timeout);
  request.timeouts.grace = std::min(request.timeouts.grace, request.timeouts.collective);
  return request;
}

Job job_of_one(const DeviceFlags& flags, std::string_view what) {
  JobRequest request = to_job_request(flags);
  if (request.gpus.size() > 1 || request.cpu_replicas > 1 || launched_as().count > 1)
    throw InputError("{} uses one device\n  name one with --gpu, and start one process", what);
  request.most_replicas = 1;
  request.precision = Precision::float32;
  // A template with a network asks for cuDNN at its first convolution.
  request.convolves = false;
  return Job(request);
}

}  // namespace voxwarp
