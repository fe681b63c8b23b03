#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <csignal>

#include "app/console/console.h"
#include "app/program.h"
#include "app/training.h"
#include "core/error.h"
#include "engine/optimisation/step_watcher.h"
#include "python/native/bindings.h"
#include "python/native/errand.h"
#include "python/native/settings.h"

namespace voxwarp::python {
namespace {

class EpochCallback final : public TrainingObserver {
 public:
  EpochCallback(Errand& errand, const nb::callable& function)
      : errand_(errand), function_(function) {}

  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) override {
    errand_.call_back([&] { function_(std::vector(rows.begin(), rows.end())); });
  }

 private:
  Errand& errand_;
  const nb::callable& function_;
};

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

std::filesystem::path train(TrainFlags flags, const std::optional<std::string>& json,
                            const nb::callable& on_epoch) {
  const SoleUseOfLog log;
  std::filesystem::path folder;
  Errand errand;
  errand.run([&] {
    flags.config = config_in(json);
    // Until the run starts there is nothing to save.
    std::optional<StepWatcher> preparing(std::in_place, [&](Extent, int, int) {
      if (errand.is_asked_to_stop()) throw Errand::GivenUp();
    });
    TrainingSession session(flags, to_job_request(flags.devices, {}), build_name(version_text()));
    preparing.reset();
    folder = session.folder().path;
    EpochCallback callback(errand, on_epoch);
    session.run([&] { return errand.is_asked_to_stop() ? SIGINT : 0; }, &callback);
  });
  return folder;
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<MetricsRow>(module, "EpochRow")
      .def_ro("epoch", &MetricsRow::epoch)
      .def_ro("step", &MetricsRow::step)
      .def_ro("split", &MetricsRow::split)
      .def_ro("seconds", &MetricsRow::seconds)
      .def_ro("metrics", &MetricsRow::metrics);
  nb::class_<TrainFlags>(module, "TrainFlags")
      .def(nb::init<>())
      .def_rw("configs", &TrainFlags::configs)
      .def_rw("assignments", &TrainFlags::assignments)
      .def_rw("devices", &TrainFlags::devices)
      .def_rw("log_dir", &TrainFlags::log_dir)
      .def_rw("exp_name", &TrainFlags::exp_name)
      .def_rw("max_epochs", &TrainFlags::max_epochs)
      .def_rw("seed", &TrainFlags::seed)
      .def_rw("resume", &TrainFlags::resume)
      .def_rw("ckpt_path", &TrainFlags::ckpt_path)
      .def_rw("init_from", &TrainFlags::init_from)
      .def_rw("profile", &TrainFlags::profile);
  module.def("train", train);
}

}  // namespace voxwarp::python
