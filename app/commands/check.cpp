// voxwarp check: audits a config and its data, and estimates memory. It trains nothing.
#include "app/common_flags.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/text.h"
#include "data/dataset/dataset.h"
#include "data/dataset/leaks.h"
#include "data/dataset/scan_cache.h"
#include "engine/inspection/inspection.h"
#include "engine/inspection/step_costs.h"
#include "engine/training/recipe.h"
#include "engine/training/trainer.h"
#include "engine/training/training_job.h"

namespace voxwarp {
namespace {

/// Gathers errors, and the warnings that are logged while it lives, to be listed at the end.
class Findings {
 public:
  Findings()
      : sink_(set_log_sink([this](Severity severity, const std::string& message) {
          if (severity == Severity::warning) {
            warnings_.push_back(message);
          } else {
            sink_(severity, message);
          }
        })) {}
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;
  ~Findings() { set_log_sink(sink_); }

  void add_error(std::string message) { errors_.push_back(std::move(message)); }
  bool has_errors() const { return !errors_.empty(); }

  template <class Work>
  void attempt(const Work& work) {
    try {
      work();
    } catch (const InputError& error) {
      add_error(error.what());
    }
  }

  void print() const {
    for (const std::string& message : warnings_) fmt::print("warning: {}\n", message);
    for (const std::string& message : errors_) fmt::print("error: {}\n", message);
    fmt::print("{} and {}\n", counted(errors_.size(), "error"),
               counted(warnings_.size(), "warning"));
    std::fflush(stdout);
  }

 private:
  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
  LogSink sink_;
};

void report_memory(const MemoryEstimate& memory, const RecipeOptions& recipe, const Job& job) {
  const auto mb = [](double bytes) { return std::lround(bytes / kMegabyte); };
  const bool on_gpu = job.device_kind() == DeviceKind::gpu;
  fmt::print("peak memory: about {} MB on the host\n", mb(memory.host()));
  if (!on_gpu) fmt::print("  {:<13}{} MB\n", "steps", mb(memory.host_steps));
  fmt::print("  {:<13}{} MB\n", "cache", mb(memory.cache));
  fmt::print("  {:<13}{} MB\n", "loading", mb(memory.loading));
  fmt::print("  {:<13}{} MB\n", "program", mb(memory.program));
  if (on_gpu) fmt::print("peak memory: about {} MB on each GPU, for tensors\n", mb(memory.step));
  const auto limit = static_cast<double>(memory_limit_bytes());
  if (memory.host() <= limit) return;
  log_warning(
      "training needs about {} MB, and this process may use {} MB\n  {}", mb(memory.host()),
      mb(limit),
      advice_on_labels(recipe).value_or(
          "lower dataset.cache_mb, the image shape or the batch size, or raise train.accumulate"));
}

/// What only a config and data that are each sound can show.
void check_together(const Setting& config, const DatasetSummary& summary,
                    const DatasetOptions& options, const DeviceFlags& devices) {
  const RecipeOptions given = read_recipe(config);
  const std::unique_ptr<Job> job = open_training_job(to_job_request(devices), given.train);
  const RecipeOptions recipe = fit_to_data(given, to_dataset(summary, opening_for(given, *job)));
  report_memory(estimate_memory(recipe, *job, summary, options), recipe, *job);
}

}  // namespace

int run_check(Flags& flags) {
  std::vector<std::string> configs;
  std::vector<std::string> assignments;
  DeviceFlags devices;
  flags.require("--config,--config_path,-c", configs, "YAML files, merged in order");
  flags.add("--set", assignments, "changes to the config, such as dataset.train.dir=scans");
  declare_device_flags(flags, devices);
  flags.parse("voxwarp check --config study.yaml");

  const Setting config = load_config(configs, assignments);
  const DatasetOptions options = read_dataset_options(config);
  Findings findings;
  findings.attempt([&] { read_recipe(config); });

  DatasetOptions uncached = options;
  uncached.cache_mb = 0;
  const DatasetSummary summary = summarise_dataset(
      uncached, kSplits, devices.num_workers > 0 ? devices.num_workers : cpu::available_cores());
  for (const std::string& problem : summary.problems) findings.add_error(problem);
  findings.attempt([&] { refuse_leaks(summary, options); });
  for (const SplitSummary& split : summary.splits) {
    fmt::print("{}", describe_split(split, summary.preprocessing));
  }
  for (const std::string& doubt : find_doubts(summary, options)) log_warning("{}", doubt);
  if (!findings.has_errors()) {
    findings.attempt([&] { check_together(config, summary, options, devices); });
  }
  findings.print();
  if (findings.has_errors()) throw InputError("the check failed; its errors are listed above");
  return kExitDone;
}

}  // namespace voxwarp
