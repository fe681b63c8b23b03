// voxwarp register: predict's inputs and outputs, with optimisation in place of a network.
#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

int run_register(Flags& flags) {
  const PredictionFlags pair_flags(flags);
  std::optional<std::string> loss;
  std::vector<std::string> configs;
  std::vector<std::string> assignments;
  DeviceFlags devices;
  flags.add("--loss", loss, "lncc (the default), or mind or gmi for different modalities");
  flags.add("--config,--config_path,-c", configs, "YAML files with a section register");
  flags.add("--set", assignments, "changes to that, such as register.spacing=2");
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp register --moving m.nii.gz --fixed f.nii.gz --out result\n"
      "voxwarp register --pairs pairs.csv --loss mind --out results");
  if (loss) assignments.push_back("register.loss.image.name=" + *loss);
  Setting config = load_config(configs, assignments);
  const RegistrationMethod method = optimisation_method(config);
  const PredictionPlan plan = pair_flags.plan();

  JobRequest request = to_job_request(devices);
  request.most_replicas = static_cast<int>(plan.pairs.size());
  request.precision = Precision::float32;
  Job job(request);
  return predict_on_console(plan, method, job);
}

}  // namespace voxwarp
