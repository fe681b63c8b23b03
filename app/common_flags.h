// The flags that several commands share: the config, and where to compute.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/flags.h"
#include "core/config/setting.h"
#include "core/parallel/job.h"
#include "data/transform/files/transform_file.h"
#include "workflow/host.h"
#include "workflow/recipe.h"
#include "workflow/values.h"

namespace voxwarp {

/// The section `register` of a config, from the flags of `register` and `template`.
class StageFlags {
 public:
  /// Declares them in `flags`, which must outlive this.
  explicit StageFlags(Flags& flags);
  StageFlags(const StageFlags&) = delete;
  StageFlags& operator=(const StageFlags&) = delete;

  /// After parsing.
  Setting config() const;

 private:
  std::optional<std::string> loss_;
  std::optional<double> smoothness_;
  std::vector<std::string> stages_;
  bool sliding_ = false;
  std::vector<std::string> configs_;
  std::vector<std::string> assignments_;
};

/// Words that may have commas or spaces between them, in lower case, as a list.
Setting list_of(const std::vector<std::string>& values);

constexpr const char* kFromHelp =
    "the tool that wrote a bare 4x4 matrix or a plain 4D field: itk, fsl, fsl-abs, fsl-rel, lta or "
    "niftyreg";

constexpr const char* kSaveHelp =
    "also write any of jacobian,log_jacobian,error. Naming any of "
    "transform,warped_image,warped_label leaves out the others";
constexpr const char* kFillHelp = "the value beyond a scan's edge (default: -1000 for CT, else 0)";

/// The flags that say where a command computes, as the user gave them.
struct DeviceFlags {
  /// --gpu, -g: "0,1", or "" for the CPU.
  std::optional<std::string> gpu;
  /// --replicas: on the CPU.
  std::optional<int> replicas;
  /// --num_workers: threads; zero or less for all the cores.
  int num_workers = 0;
  /// --replica_timeout: the seconds that a replica waits for the others.
  double replica_timeout = Timeouts{}.collective.count();
  /// --gpu_allow_growth, -gr: DeepReg's. Whatever it says, GPU memory grows on demand.
  std::string gpu_allow_growth;
  /// --no_graphs, for the commands that train.
  bool no_graphs = false;
};

void declare_device_flags(Flags& flags, DeviceFlags& devices);
/// Those and --no_graphs.
void declare_training_device_flags(Flags& flags, DeviceFlags& devices);

Devices to_devices(const DeviceFlags& flags);
inline JobRequest to_job_request(const DeviceFlags& flags) {
  return job_request(to_devices(flags));
}

/// In float32, with no more replicas than the plan has pairs.
Job job_without_network(const DeviceFlags& flags, const PredictionPlan& plan);

/// For work that one device does in float32, which `what` names if the flags ask for more.
Job job_of_one(const DeviceFlags& flags, std::string_view what);

}  // namespace voxwarp
