#include <chrono>
#include <cmath>

#include "core/device.h"
#include "core/log.h"
#include "core/memory_pool.h"
#include "core/text.h"
#include "data/metrics/metrics.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "engine/metrics/expected_error.h"
#include "engine/metrics/scorer.h"
#include "engine/optimisation/large_scans.h"
#include "engine/prediction/prediction.h"

namespace voxwarp {
namespace {

void warn_if_sizes_differ(const Scan& fixed, const Scan& moving) {
  constexpr double kMostRatio = 30;
  const auto size_mm = [](const Grid& grid) {
    return length(grid.voxel_to_lps.linear * Vec3::of(grid.extent));
  };
  const double ratio = size_mm(moving.image.grid) / size_mm(fixed.image.grid);
  if (std::max(ratio, 1 / ratio) < kMostRatio) return;
  log_warning("{} has {}, and {} has {}\n  check that both headers have the right units",
              moving.name, to_string(moving.image.grid), fixed.name, to_string(fixed.image.grid));
}

/// Rounds a large field to a thousandth of a millimetre, or of a smaller voxel. The bits below are
/// noise that nothing can compress, and half of its file.
Image rounded(Image field) {
  constexpr Index kLargeVoxels = 250'000;
  if (field.extent().voxels() < kLargeVoxels) return field;
  const Vec3 mm = field.grid.spacing_mm();
  const float step =
      std::ldexp(1.0F, std::ilogb(std::min({1.0, 1.9 * mm.x, 1.9 * mm.y, 1.9 * mm.z})) - 10);
  // Adding this leaves no bit below the step, in any displacement of a plausible size.
  const float shift = 0x1.8p23F * step;
  for (float& value : field.values) value = (value + shift) - shift;
  return field;
}

void discard_free_memory(Device& device) {
  device.memory().discard_free_blocks();
  device_or_host(nullptr).memory().discard_free_blocks();
}

/// Warps and scores a pair. Each step frees the volumes that it is the last to need (see Scorer).
class ResultWriter {
 public:
  ResultWriter(const PredictionPlan& plan, Pair& pair, const Registration& registration,
               Device& device, PairOutput& output)
      : plan_(plan),
        pair_(pair),
        moving_grid_(pair.moving.image.grid),
        fixed_grid_(pair.fixed.image.grid),
        device_(device),
        output_(output),
        scorer_(pair, {registration.start, &device}) {
    if (registration.transform) note_stages(registration);
  }

  Scorer& scorer() { return scorer_; }

  /// All goes through the one dense field that is saved, so that it alone reproduces the other
  /// files. Only a matrix has a better inverse than that. A huge image is warped first, by the
  /// transform that the field is rounded from, so that the two are never in memory together.
  Transform write(const Registration& registration) {
    const Transform& transform = registration.transform.value();
    const std::optional<Affine>& linear = registration.linear;
    const bool has_folder = !output_.folder.empty();
    if (linear && has_folder) {
      write_transform(output_.add(kAffineFile), Transform(*linear), Convention::itk, {},
                      fixed_grid_.file_axes);
    }
    const bool is_short_of_memory = is_huge(fixed_grid_);
    if (is_short_of_memory) {
      write_images(registration, transform, nearest_orthogonal(fixed_grid_));
      discard_free_memory(device_);
    }
    Transform saved = Transform::displacement(field_to_save(transform, fixed_grid_, &device_));
    const Image& field = *dense_field_of(saved);
    if (!is_short_of_memory) write_images(registration, saved, field.grid);
    if (pair_.moving.label)
      write_warped_label(warp_image(*pair_.moving.label, saved, field.grid,
                                    {Interpolation::nearest, 0, &device_}));
    pair_.moving.label = pair_.fixed.label = std::nullopt;

    scorer_.add_points(saved);
    scorer_.add_field(field);
    if (plan_.saved.transform) write_field(output_.add(kTransformFile), field);
    if (plan_.saved.jacobian) write_image(output_.add(kJacobianFile), jacobian_determinants(field));
    if (plan_.saved.log_jacobian)
      write_image(output_.add(kLogJacobianFile), log_jacobian(field, linear_ratio(registration)));
    if (plan_.saved.inverse || (has_folder && !pair_.moving.points_lps.empty())) {
      write_way_back((transform.as_affine() ? transform : saved).inverse(), field);
    }
    return saved;
  }

  void write_without_transform(const Image& warped_label) {
    scorer_.add_images({});
    pair_.moving.image = pair_.fixed.image = {};
    write_warped_label(warped_label);
  }

 private:
  void write_images(const Registration& registration, const Transform& transform,
                    const Grid& grid) {
    scorer_.add_images(transform);
    if (registration.error_mm) {
      scorer_.add_expected_error(*registration.error_mm);
      write_image(output_.add(kErrorFile), *registration.error_mm);
    }
    pair_.fixed.image = {};
    pair_.fixed.mask = pair_.moving.mask = std::nullopt;
    if (plan_.saved.warped_image) {
      const Image image = warp_image(std::exchange(pair_.moving.image, {}), transform, grid,
                                     {Interpolation::linear, plan_.fill, &device_});
      write_image(output_.add(kWarpedImageFile), image);
    }
    pair_.moving.image = {};
  }

  /// A network's field holds its linear part, so that is taken to be its mean change of volume.
  double linear_ratio(const Registration& registration) const {
    if (registration.linear) return registration.linear->linear.determinant();
    const double mean = scorer_.scores()[metric_named("volume_ratio").name];
    return registration.network && mean > 0 ? mean
                                            : linear_volume_ratio(registration.transform.value());
  }

  void note_stages(const Registration& registration) {
    const std::vector<StageResult>& stages = registration.stages;
    std::vector<Metrics> rows = scorer_.add_evidence(registration);
    for (std::size_t n = 0; n < stages.size(); ++n) {
      const StageResult& stage = stages[n];
      if (std::isfinite(stage.stiffness)) rows[n]["stiffness"] = stage.stiffness;
      if (std::isfinite(stage.spacing_mm)) rows[n]["spacing_mm"] = stage.spacing_mm;
      output_.record.stages.push_back({stage.name, stage.was_kept, stage.image_loss, rows[n]});
    }
  }

  void write_warped_label(const Image& label) {
    if (plan_.saved.warped_label) write_label(output_.add(kWarpedLabelFile), label);
    scorer_.add_labels(label);
  }

  void write_way_back(const Transform& inverse, const Image& field) {
    if (const Points carried = inverse(pair_.moving.points_lps); !carried.empty()) {
      PointTable table{carried};
      for (const double mm : distances_mm(pair_.fixed.points_lps, carried))
        table.others.push_back({csv_number(mm)});
      if (!table.others.empty()) table.others.insert(table.others.begin(), {"error_mm"});
      write_points(output_.add(kWarpedPointsFile), table, plan_.point_space, fixed_grid_);
    }
    if (!plan_.saved.inverse) return;
    const Image back = field_to_save(inverse, moving_grid_, &device_);
    scorer_.add(metric_named("inverse_residual_voxels"), inverse_residual_voxels(field, back));
    write_field(output_.add(kInverseFile), back);
  }

  const PredictionPlan& plan_;
  Pair& pair_;
  Grid moving_grid_;
  Grid fixed_grid_;
  Device& device_;
  PairOutput& output_;
  Scorer scorer_;
};

}  // namespace

Registrar registrar_of(Pipeline pipeline, Device& device) {
  return [pipeline = std::move(pipeline), &device](const Pair& pair, const auto& initial) {
    return pipeline.run(pair, device, initial);
  };
}

RegistrationMethod optimisation_method(const RegisterOptions& options, bool has_start) {
  std::vector<std::string_view> stages;
  for (const StageName stage : options.stages)
    stages.push_back(kStageNames[static_cast<int>(stage)]);
  const std::string loss =
      options.chooses_loss ? ""
                           : fmt::format(" of {}", name_of(options.deformable.losses.image.at(0)));
  return {fmt::format("optimisation{}: {}", loss, join_names(stages)),
          to_string(to_config(options)) + (has_start ? " from a given start" : ""),
          std::bind_front(registrar_of, options.pipeline(has_start))};
}

RegistrationMethod given_transforms() {
  return {"transforms that were given", "score", [](Device&) -> Registrar {
            return [](const Pair& pair, const auto& given) {
              return Registration{align(pair, Alignment::centre), given};
            };
          }};
}

Pair read_pair(const PairFiles& files, PointSpace point_space) {
  Pair pair;
  pair.moving = read_scan(files.moving, point_space);
  pair.fixed = read_scan(files.fixed, point_space);
  const auto& [fixed, moving] = pair;
  if (files.fixed.points && fixed.points_lps.size() != moving.points_lps.size()) {
    throw InputError("{} has {} points and {} has {}\n  points are matched by row",
                     files.fixed.points->string(), fixed.points_lps.size(),
                     files.moving.points ? files.moving.points->string() : "the moving image",
                     moving.points_lps.size());
  }
  if (files.moving.label && files.fixed.label &&
      moving.label.value().channels != fixed.label.value().channels) {
    throw InputError("{} has {} masks and {} has {}\n  the labels of a pair need as many each",
                     to_string(*files.moving.label), moving.label->channels,
                     to_string(*files.fixed.label), fixed.label->channels);
  }
  return pair;
}

Image field_to_save(const Transform& transform, const Grid& grid, Device* device) {
  return rounded(transform.as_field(grid, device));
}

void predict_pair(const PredictionPlan& plan, const PairTask& task, const Registrar& registrar,
                  const PredictionObservers& observers, Device& device, PairOutput& output,
                  std::future<Pair> being_read) {
  const auto start = std::chrono::steady_clock::now();
  Pair pair = task.scans           ? std::move(*task.scans)
              : being_read.valid() ? being_read.get()
                                   : read_pair(task.files, plan.point_space);
  warn_if_sizes_differ(pair.fixed, pair.moving);
  const Grid& fixed = pair.fixed.image.grid;
  const Grid& moving = pair.moving.image.grid;
  std::optional<Transform> initial = task.initial.in_memory;
  if (!task.initial.files.empty())
    initial = read_transforms(task.initial.files, task.initial.from, {fixed, moving}).transform;
  if (initial) initial = onto_slice(*initial, fixed, moving);
  require_memory_for_results(pair);
  Registration registration = registrar(pair, initial);
  if (is_huge(fixed)) discard_free_memory(device);
  if (plan.saved.error && registration.transform)
    registration.error_mm = expected_error_mm(pair, *registration.transform, device);
  for (const PredictionObserver* observer : observers)
    observer->on_pair(task, pair, registration, device, output);

  ResultWriter writer(plan, pair, registration, device, output);
  if (registration.transform) {
    const Transform saved = writer.write(registration);
    for (const PredictionObserver* observer : observers) observer->on_saved(saved);
  } else {
    writer.write_without_transform(registration.warped_label.value());
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  if (!initial || !registration.stages.empty())
    writer.scorer().add(metric_named("seconds"), took.count());
  // An observer may have measured more of each label.
  Scores& scores = output.record.scores;
  scores.pair = writer.scorer().scores().pair;
  for (const auto& [id, metrics] : writer.scorer().scores().labels)
    scores.labels[id].insert(metrics.begin(), metrics.end());
}

}  // namespace voxwarp
