#include "app/common_flags.h"

#include <algorithm>
#include <string_view>

#include "app/launch.h"
#include "core/text.h"

namespace voxwarp {
StageFlags::StageFlags(Flags& flags) {
  flags.add("--loss", loss_, "such as lncc, mind or gmi (default: the pair's evidence chooses)");
  flags.add("--smoothness", smoothness_, "multiplies the stiffness that was chosen (default 1)");
  flags.add("--stages", stages_, "some of rigid,similarity,affine,deformable, in that order");
  flags.add("--sliding", sliding_, "let organs slide along each other, as lungs and livers do");
  flags.add("--config,--config_path,-c", configs_, "YAML files with a section register");
  flags.add("--set", assignments_, "changes to that, such as register.spacing=2");
}

Setting StageFlags::config() const {
  std::vector<std::string> assignments = assignments_;
  if (loss_) assignments.push_back("register.loss.image.name=" + *loss_);
  if (smoothness_) assignments.push_back(fmt::format("register.smoothness={}", *smoothness_));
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

Devices to_devices(const DeviceFlags& flags) {
  return {flags.gpu ? std::optional(gpus_in(*flags.gpu)) : std::nullopt, flags.replicas,
          flags.num_workers, flags.replica_timeout, !flags.no_graphs};
}

Job job_without_network(const DeviceFlags& flags, const PredictionPlan& plan) {
  JobRequest request = to_job_request(flags);
  request.most_replicas = static_cast<int>(plan.pairs.size());
  request.precision = Precision::float32;
  request.convolves = false;
  return Job(request);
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
