// One pair through the engine's prediction, with or without a folder for its files.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/cpu/threads.h"
#include "core/log.h"
#include "data/dataset/dataset_options.h"
#include "data/io/paths.h"
#include "data/io/volume_file.h"
#include "deepreg/checkpoint.h"
#include "engine/optimisation/step_watcher.h"
#include "engine/prediction/result_folder.h"
#include "engine/prediction/trained_network.h"
#include "python/native/background_task.h"
#include "python/native/bindings.h"
#include "report/pages/pair_views.h"
#include "report/prediction_page.h"
#include "workflow/console/console.h"
#include "workflow/console/on_console.h"
#include "workflow/host.h"
#include "workflow/recipe.h"
#include "workflow/values.h"

namespace voxwarp::python {
namespace {

namespace fs = std::filesystem;

/// The volumes are used up.
struct ScanParts {
  std::vector<Volume*> channels;
  Volume* label;
  Volume* mask;
  std::optional<fs::path> points_file;
  std::vector<std::array<double, 3>> points;

  /// Those that are files, which no result may replace.
  ScanFiles files() const {
    ScanFiles all{.image = channels.at(0)->path, .points = points_file};
    for (const Volume* channel : std::span(channels).subspan(1))
      all.more_channels.emplace_back(channel->path);
    if (label != nullptr) all.label = label->path;
    if (mask != nullptr) all.mask = mask->path;
    return all;
  }

  Scan assemble(PointSpace space) const {
    const auto image_of = [](Volume& volume) {
      return NamedImage{volume.name,
                        volume.path.empty() ? std::move(volume.image) : read_image(volume.path)};
    };
    std::vector<NamedImage> images;
    for (Volume* channel : channels) images.push_back(image_of(*channel));
    std::optional<NamedImage> ids;
    if (label != nullptr)
      ids = {label->name, label->path.empty() ? checked_label(std::move(label->image), label->name)
                                              : read_label(label->path)};
    Scan scan = assemble_scan(std::move(images), std::move(ids),
                              mask != nullptr ? std::optional(image_of(*mask)) : std::nullopt);
    if (points_file) scan.points_lps = read_points(*points_file, space, scan.image.grid).points_lps;
    for (const auto& [x, y, z] : points)
      scan.points_lps.push_back(point_space_to_lps(space, scan.image.grid)({x, y, z}));
    return scan;
  }
};

struct PairRequest {
  ScanParts fixed;
  ScanParts moving;
  std::string points_space;
  std::optional<fs::path> out;
  std::string save;
  bool inverse;
  bool overwrite;
  std::optional<float> fill;
  Devices devices;
};

struct Found final : PredictionObserver {
  void on_pair(const PairTask&, const Pair& pair, const Registration& registration, Device&,
               PairOutput&) const override {
    fixed = pair.fixed.image.grid;
    moving = pair.moving.image.grid;
    if (registration.linear) linear = Transform(*registration.linear);
    if (registration.transform.value().as_affine()) matrix = registration.transform;
    png = encode_png(pair_picture(pair, registration));
  }
  void on_saved(const Transform& transform) const override { saved = transform; }

  // There is one pair, and so one thread.
  mutable Grid fixed;
  mutable Grid moving;
  mutable Transform saved;
  /// The whole transform, if it is linear.
  mutable std::optional<Transform> matrix;
  mutable std::optional<Transform> linear;
  mutable std::string png;
  std::vector<CsvRow> table;
  std::vector<std::string> doubts;
};

PredictionPlan plan_of(const PairRequest& request, const InitialTransform& initial,
                       const SavedVolumes& usual) {
  PredictionPlan plan{
      .folder = request.out.value_or(""), .is_lone_pair = true, .saved = {false, false, false}};
  plan.point_space = static_cast<PointSpace>(
      position_among("points_space", request.points_space, kPointSpaceNames));
  if (request.out) plan.saved = read_saved_volumes(request.save, usual);
  plan.saved.inverse = request.inverse;
  plan.fill = request.fill;
  plan.build = host().build();
  if (request.overwrite) plan.earlier = EarlierResults::overwrite;
  const auto pair = std::make_shared<Pair>(
      Pair{request.fixed.assemble(plan.point_space), request.moving.assemble(plan.point_space)});
  check_pair(*pair);
  plan.pairs.push_back({.files = {"pair_0", request.moving.files(), request.fixed.files()},
                        .scans = pair,
                        .initial = initial});
  return plan;
}

PairRecord carry_out(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                     Found& found) {
  if (!plan.folder.empty()) {
    const FolderLock lock(plan.folder, "out");
    PredictionPage page(plan, method.description);
    return run_prediction(plan, method, job, {&found, &page}).records.at(0);
  }
  PairOutput output{.record = {.id = plan.pairs[0].files.id}};
  job.run([&](Device& device, ReplicaGroup&) {
    cpu::use_threads(job.threads_per_replica());
    predict_pair(plan, plan.pairs[0], method.make_registrar(device), {&found}, device, output);
  });
  return output.record;
}

/// Shows the steps on the status line, and gives up when the task is asked to.
class Steps {
 public:
  explicit Steps(const BackgroundTask& task)
      : watcher_([&task](Extent grid, int step, int steps) {
          if (task.is_asked_to_stop()) throw BackgroundTask::GivenUp();
          show_status_line(
              fmt::format("optimising at {}: step {}/{}", to_string(grid), step + 1, steps));
        }) {}
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps() { show_status_line({}); }

 private:
  StepWatcher watcher_;
};

/// `train` is that of the network, if there is one.
Found find(const PairRequest& request, const TrainOptions* train,
           const std::function<RegistrationMethod(Precision)>& method_in,
           const InitialTransform& initial = {}, const SavedVolumes& usual = {}) {
  Found found;
  BackgroundTask task;
  task.run([&] {
    JobRequest devices = job_request(request.devices);
    devices.convolves = train != nullptr;
    devices.precision = train != nullptr ? train->precision : Precision::float32;
    devices.deterministic = train == nullptr || train->deterministic;
    if (devices.gpus.size() > 1) throw InputError("one pair uses one device\n  name one GPU");
    devices.most_replicas = 1;
    Job job(devices);
    const RegistrationMethod method = method_in(job.precision());
    const Steps steps(task);
    const PairRecord record = carry_out(plan_of(request, initial, usual), method, job, found);
    found.table = metrics_table({record});
    found.doubts = record.scores.doubts();
    Doubts().note("the result", record.scores);
  });
  return found;
}

Found register_pair(const PairRequest& request, const Recipe& config,
                    const InitialTransform& initial) {
  const auto method = [&](Precision) {
    return optimisation_method(from_config<RegisterOptions>(RecipeLayers::of(config).resolved()),
                               initial.is_given());
  };
  return find(request, nullptr, method, initial);
}

Found score_pair(const PairRequest& request, const InitialTransform& transform) {
  return find(request, nullptr, [](Precision) { return given_transforms(); }, transform,
              {false, false, false});
}

TrainedNetwork load_network(const fs::path& path, const std::vector<std::string>& assignments) {
  return in_background([&] {
    const FoundCheckpoint checkpoint = open_any_checkpoint(path, Prefer::best);
    return TrainedNetwork(checkpoint, load_config({}, assignments, checkpoint.content.config));
  });
}

Found predict(const TrainedNetwork& network, const PairRequest& request, std::optional<int> steps,
              std::optional<double> spacing_mm) {
  return find(request, &network.recipe.train, [&](Precision precision) {
    return network.method(precision, {steps, spacing_mm});
  });
}

}  // namespace

void bind_registration(nb::module_& module) {
  using nb::arg;
  nb::class_<Devices>(module, "Devices")
      .def(nb::init<>())
      .def("choose_gpus", [](Devices& own, const std::string& list) { own.gpus = gpus_in(list); })
      .def_rw("replicas", &Devices::replicas)
      .def_rw("threads", &Devices::threads)
      .def_rw("timeout_seconds", &Devices::timeout_seconds);
  nb::class_<Recipe>(module, "Recipe")
      .def_static("load",
                  [](const std::vector<std::string>& files) {
                    return in_background([&] { return Recipe::load(files); });
                  })
      .def_static("parse", [](const std::string& yaml) { return Recipe::parse(yaml); })
      .def("changed", &Recipe::with);
  nb::class_<InitialTransform>(module, "GivenTransform")
      .def_static("of", [](const Paths& files, const std::optional<std::string>& from,
                           const std::optional<Transform>& in_memory) {
        return InitialTransform{files, convention_in("convention", from), in_memory};
      });
  nb::class_<ScanParts>(module, "Scan")
      .def(nb::init<std::vector<Volume*>, Volume*, Volume*, std::optional<fs::path>,
                    std::vector<std::array<double, 3>>>(),
           arg(), arg().none(), arg().none(), arg().none(), arg());
  nb::class_<PairRequest>(module, "PairRequest")
      .def(nb::init<ScanParts, ScanParts, std::string, std::optional<fs::path>, std::string, bool,
                    bool, std::optional<float>, Devices>());
  nb::class_<Found>(module, "Found")
      .def_prop_ro("fixed", [](const Found& found) { return found.fixed; })
      .def_prop_ro("moving", [](const Found& found) { return found.moving; })
      .def_prop_ro("saved", [](const Found& found) { return found.saved; })
      .def_prop_ro("matrix", [](const Found& found) { return found.matrix; })
      .def_prop_ro("linear", [](const Found& found) { return found.linear; })
      .def_prop_ro("png",
                   [](const Found& found) { return nb::bytes(found.png.data(), found.png.size()); })
      .def_ro("table", &Found::table)
      .def_ro("doubts", &Found::doubts);
  nb::class_<TrainedNetwork>(module, "Network")
      .def_static("load", load_network)
      .def("predict", predict);
  module.def("register", register_pair);
  module.def("score", score_pair);
}

}  // namespace voxwarp::python
