#include "engine/prediction/prediction.h"

#include <chrono>

#include "data/metrics/metrics.h"
#include "data/transform/grid_transform.h"
#include "engine/metrics/scorer.h"

namespace voxwarp {
namespace {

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
    pair.moving.mask = pair.fixed.mask = std::nullopt;
  }

  Scorer& scorer() { return scorer_; }

  /// All goes through the one dense field that is saved, so that it alone reproduces the other
  /// files. Only a matrix has a better inverse than that.
  void write(const Transform& transform) {
    const Transform saved = Transform::displacement(transform.as_field(fixed_grid_, &device_));
    const Image& field = *dense_field_of(saved);
    const auto warped = [&](const Image& image, Interpolation interpolation) {
      return resample(image, saved, field.grid,
                      {.interpolation = interpolation, .device = &device_});
    };
    scorer_.add_images(saved);
    pair_.fixed.image = {};
    if (plan_.saved.warped_image) {
      const Image image = warped(std::exchange(pair_.moving.image, {}), Interpolation::linear);
      write_image(output_.add(kWarpedImageFile), image);
    }
    pair_.moving.image = {};
    if (pair_.moving.label) write_warped_label(warped(*pair_.moving.label, Interpolation::nearest));
    pair_.moving.label = pair_.fixed.label = std::nullopt;

    scorer_.add_points(saved);
    scorer_.add_field(field);
    if (plan_.saved.transform) write_field(output_.add(kTransformFile), field);
    if (plan_.saved.jacobian) write_image(output_.add(kJacobianFile), jacobian_determinants(field));
    if (plan_.saved.inverse || !pair_.moving.points_lps.empty()) {
      write_way_back((transform.as_affine() ? transform : saved).inverse(), field);
    }
  }

  void write_without_transform(const Image& warped_label) {
    scorer_.add_images({});
    pair_.moving.image = pair_.fixed.image = {};
    write_warped_label(warped_label);
  }

 private:
  void write_warped_label(const Image& label) {
    if (plan_.saved.warped_label) write_label(output_.add(kWarpedLabelFile), label);
    scorer_.add_labels(label);
  }

  void write_way_back(const Transform& inverse, const Image& field) {
    if (const Points carried = inverse(pair_.moving.points_lps); !carried.empty()) {
      write_points(output_.add(kWarpedPointsFile), carried, plan_.point_space, fixed_grid_,
                   distances_mm(pair_.fixed.points_lps, carried));
    }
    if (!plan_.saved.inverse) return;
    const Image back = inverse.as_field(moving_grid_, &device_);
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

void predict_pair(const PredictionPlan& plan, const PairTask& task, const Registrar& registrar,
                  const PredictionObservers& observers, Device& device, PairOutput& output) {
  const auto start = std::chrono::steady_clock::now();
  Pair pair = read_pair(task.files, plan.point_space);
  const Registration registration = registrar(pair);
  for (const PredictionObserver* observer : observers)
    observer->on_pair(task, pair, registration, device, output);

  ResultWriter writer(plan, pair, registration, device, output);
  if (registration.transform) {
    writer.write(*registration.transform);
  } else {
    writer.write_without_transform(registration.warped_label.value());
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  writer.scorer().add(metric_named("seconds"), took.count());
  output.record.scores = writer.scorer().scores();
}

}  // namespace voxwarp
