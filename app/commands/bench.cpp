// voxwarp bench: the time and memory of a training step, with no data.
#include <algorithm>

#include "app/common_flags.h"
#include "app/program.h"
#include "core/log.h"
#include "data/dataset/scan_cache.h"
#include "data/statistics.h"
#include "engine/inspection/step_costs.h"
#include "engine/training/training_job.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

void print_estimate(const RecipeOptions& recipe) {
  const StepEstimate estimate = estimate_step(recipe);
  const gpu::WorkCount total = total_of(estimate.work);
  log_info("{}\nThis is an estimate: the work at an H100's peak rates, which no card reaches.",
           describe(estimate.work));
  fmt::print(
      R"({{"estimated_seconds_per_step": {:.6g}, "launches": {}, "bytes_outside_convolutions": {:.0f}, )"
      R"("convolution_flop": {:.0f}, "tensors_mb": {:.1f}, "precision": "{}"}})"
      "\n",
      total.seconds, total.launches, total.bytes, total.convolution_flop,
      static_cast<double>(estimate.peak_bytes) / kMegabyte, to_string(estimate.precision));
}

void set_shape(Setting& config, const std::vector<int>& shape) {
  if (shape.size() != 3 || std::ranges::min(shape) < 1) {
    throw InputError("--shape: expected three sizes, such as --shape 160 192 224");
  }
  Setting& dataset = config.section("dataset");
  for (const char* key : {"image_shape", "moving_image_shape", "fixed_image_shape"}) {
    if (Keys(dataset).has(key)) dataset.set(key, setting_of(shape));
  }
}

}  // namespace

int run_bench(Flags& flags) {
  std::vector<std::string> configs;
  std::vector<std::string> assignments;
  std::vector<int> shape;
  int steps = 10;
  int labels = 2;
  bool profile = false;
  bool estimate = false;
  DeviceFlags devices;
  flags.require("--config,--config_path,-c", configs, "YAML files, merged in order");
  flags.add("--set", assignments, "changes to the config, such as train.preprocess.batch_size=4");
  flags.add("--shape", shape, "three sizes that replace the config's image shapes");
  flags.add("--steps", steps, "how many steps are timed");
  flags.add("--labels", labels, "how many ids the label map has, unless dataset.labels says");
  flags.add("--profile", profile, "also show where a step's time goes, by op");
  flags.add("--estimate", estimate,
            "run nothing: count a step's work by op, and estimate its time on an H100");
  declare_training_device_flags(flags, devices);
  flags.parse("voxwarp bench --config hippocampus.yaml --shape 160 192 224 --gpu 0");
  flags.refuse_with("--estimate", {"--steps", "--profile", "--gpu", "--replicas", "--num_workers",
                                   "--replica_timeout", "--no_graphs"});
  if (steps < 1) throw InputError("--steps {}: expected at least 1", steps);
  if (labels < 1 || labels > 4096) throw InputError("--labels {}: expected 1 to 4096", labels);

  Setting config = load_config(configs, assignments);
  if (!shape.empty()) set_shape(config, shape);
  const RecipeOptions recipe = read_recipe(config, labels);
  if (estimate) {
    print_estimate(recipe);
    return kExitDone;
  }
  const std::unique_ptr<Job> job = open_training_job(to_job_request(devices), recipe.train);
  if (!job->writes()) hide_information();
  announce_replicas(*job, recipe.train);

  // The first step makes the convolutions' plans, the second settles the pool, and a GPU records
  // the third.
  const int warm_up = job->device_kind() == DeviceKind::gpu ? 3 : 2;
  StepCosts costs;
  with_memory_advice(recipe, *job, [&] {
    costs = run_synthetic_steps(recipe, *job, warm_up + steps, profile ? steps : 0);
  });
  if (!job->writes()) return kExitDone;

  if (profile) log_info("{}", describe(costs.profile, steps));
  const Statistics seconds({costs.seconds.begin() + warm_up, costs.seconds.end()});
  const Extent grid = recipe.data.fixed_extent;
  const double peak = job->device_kind() == DeviceKind::gpu
                          ? static_cast<double>(costs.memory.peak_reserved)
                          : process_bytes("VmHWM:");
  fmt::print(R"({{"seconds_per_step": {:.6g}, "peak_mb": {:.1f}, "fastest_step": {:.6g}, )"
             R"("tensors_mb": {:.1f}, "shape": [{}, {}, {}], "batch_size": {}, "parameters": {}, )"
             R"("replicas": {}, "precision": "{}", "device": "{}"}})"
             "\n",
             seconds.quantile(0.5), peak / kMegabyte, seconds.quantile(0),
             static_cast<double>(costs.memory.peak_in_use) / kMegabyte, grid.i, grid.j, grid.k,
             recipe.train.batch_size, costs.parameters, job->replicas(),
             to_string(job->precision()), job->device_names()[0]);
  return kExitDone;
}

}  // namespace voxwarp
