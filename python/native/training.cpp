#include <nanobind/stl/filesystem.h>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <atomic>

#include "core/error.h"
#include "engine/optimisation/step_watcher.h"
#include "python/native/background_task.h"
#include "python/native/bindings.h"
#include "workflow/console/console.h"
#include "workflow/console/on_console.h"
#include "workflow/values.h"

namespace voxwarp::python {
namespace {

/// The process has one log, which a run copies into its folder.
class SoleUseOfLog {
 public:
  SoleUseOfLog() {
    if (is_taken.exchange(true))
      throw RunError("this process is training already\n  start each run in a process of its own");
    restart_log();
  }
  SoleUseOfLog(const SoleUseOfLog&) = delete;
  SoleUseOfLog& operator=(const SoleUseOfLog&) = delete;
  ~SoleUseOfLog() {
    restart_log();
    is_taken = false;
  }

 private:
  static inline std::atomic<bool> is_taken = false;
};

std::filesystem::path train(const Recipe& recipe, RunOptions options,
                            const std::filesystem::path& log_dir, const std::string& exp_name,
                            const nb::callable& on_epoch) {
  const SoleUseOfLog log;
  BackgroundTask task;
  task.run([&] {
    options.folder = run_folder_in(log_dir, exp_name, options.resume);
    // Until the run starts there is nothing to save.
    std::optional<StepWatcher> preparing(std::in_place, [&](Extent, int, int) {
      if (task.is_asked_to_stop()) throw BackgroundTask::GivenUp();
    });
    Training training(recipe, options);
    preparing.reset();
    const auto tell = [&](const std::vector<MetricsRow>& rows) {
      task.call_back([&] { on_epoch(std::vector(rows)); });
    };
    train_on_console(training, options.folder, tell, task.stop_token());
  });
  return options.folder;
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<MetricsRow>(module, "EpochRow")
      .def_ro("epoch", &MetricsRow::epoch)
      .def_ro("step", &MetricsRow::step)
      .def_ro("split", &MetricsRow::split)
      .def_ro("seconds", &MetricsRow::seconds)
      .def_ro("metrics", &MetricsRow::metrics);
  nb::class_<RunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_rw("fold", &RunOptions::fold)
      .def_rw("devices", &RunOptions::devices)
      .def_rw("max_epochs", &RunOptions::max_epochs)
      .def_rw("seed", &RunOptions::seed)
      .def_rw("resume", &RunOptions::resume)
      .def_rw("ckpt_path", &RunOptions::ckpt_path)
      .def_rw("init_from", &RunOptions::init_from)
      .def_rw("profile", &RunOptions::profile);
  module.def("train", train);
}

}  // namespace voxwarp::python
