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

namespace voxwarp {

/// What --config and --set make of `base`. A name that is no file may be a shipped config's, and
/// DeepReg's older layout is translated.
Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments = {},
                    Setting base = Setting::map());

/// The folder that holds the program's bin/: a build tree, an install prefix or a bundle. A host
/// that is another program sets it.
std::filesystem::path& install_prefix();
/// Its share/voxwarp/configs.
std::filesystem::path shipped_config_folder();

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
  std::vector<std::string> stages_;
  bool sliding_ = false;
  std::vector<std::string> configs_;
  std::vector<std::string> assignments_;
};

/// Words that may have commas or spaces between them, in lower case, as a list.
Setting list_of(const std::vector<std::string>& values);

constexpr const char* kFromHelp =
    "whose the transforms are, if they do not say: itk, fsl, fsl-abs, fsl-rel, lta or niftyreg";
/// The value of --from or --to, if it was given.
std::optional<Convention> convention_in(std::string_view flag,
                                        const std::optional<std::string>& value);
/// The one that was asked for, or else the one that the name of the file `out` implies.
Convention convention_for(const std::filesystem::path& out, std::optional<Convention> asked);
Interpolation interpolation_in(const std::string& value);

constexpr const char* kFillHelp = "the value beyond a scan's edge (default: -1000 for CT, else 0)";

/// Warns if --exp_name leads out of --log_dir.
std::filesystem::path run_folder_in(const std::filesystem::path& log_dir,
                                    const std::string& exp_name);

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

/// Throws InputError. The caller adds what its config says: precision, determinism and the most
/// replicas that it has work for.
JobRequest to_job_request(const DeviceFlags& flags);
/// The same from `request`, rather than from how this process was launched.
JobRequest to_job_request(const DeviceFlags& flags, JobRequest request);

/// For work that one device does in float32, which `what` names if the flags ask for more.
Job job_of_one(const DeviceFlags& flags, std::string_view what);

}  // namespace voxwarp
