#include "engine/prediction/predict_pair.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "data/io/atomic_file.h"
#include "data/metrics/field_metrics.h"
#include "data/transform/field_file.h"
#include "data/transform/grid_transform.h"
#include "engine/metrics/summary_statistics.h"
#include "engine/prediction/earlier_results.h"
#include "engine/prediction/label_masks.h"
#include "engine/prediction/scoring.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

/// Registers the scans with their labels and points out of sight.
Registration register_blind(Scan& moving, Scan& fixed, const Registrar& registrar) {
  Scan hidden_moving;
  Scan hidden_fixed;
  const auto exchange_annotations = [&] {
    std::swap(moving.label, hidden_moving.label);
    std::swap(moving.points_lps, hidden_moving.points_lps);
    std::swap(fixed.label, hidden_fixed.label);
    std::swap(fixed.points_lps, hidden_fixed.points_lps);
  };
  exchange_annotations();
  Registration registration = registrar(moving, fixed);
  exchange_annotations();
  return registration;
}

/// The moving label as the conditional method predicts it on `grid`, one mask at a time. In a label
/// map, a voxel gets the id with the highest probability, if that reaches a half.
Image predict_label(const Image& label, const Registration& registration, const Grid& grid) {
  const auto ids = is_label_map(label) ? label_ids(label) : std::vector<int>{};
  // Training treats a binary map as a soft mask.
  const LabelMasks masks(label, ids == std::vector{1} ? std::vector<int>{} : ids);
  Image predicted = Image::filled(grid, 0, label.channels);
  std::vector<float> highest(ids.empty() ? 0 : predicted.values.size(), 0.5F);
  for (int n = 0; n < masks.count(); ++n) {
    const Image probability = resample(
        registration.predict_mask(masks.placed(n, registration.pair.moving.placement())), {}, grid);
    for (std::size_t voxel = 0; voxel < probability.values.size(); ++voxel) {
      if (ids.empty()) {
        predicted.values[voxel * label.channels + n] = probability.values[voxel];
      } else if (probability.values[voxel] >= highest[voxel]) {
        highest[voxel] = probability.values[voxel];
        predicted.values[voxel] = static_cast<float>(ids[n]);
      }
    }
  }
  return predicted;
}

/// The steps for one pair. Each frees the volumes that it is the last to need, because at full
/// resolution a CT scan is 300 MB and its field three times that.
class PairPrediction {
 public:
  PairPrediction(const PredictionPlan& plan, const PredictionPlan& staged, const PairTask& task)
      : plan_(plan),
        staged_(staged),
        task_(task),
        moving_(read_scan(task.files.moving, plan.point_space)),
        fixed_(read_scan(task.files.fixed, plan.point_space)),
        moving_grid_(moving_.image.grid),
        fixed_grid_(fixed_.image.grid),
        result_{task.files.id} {
    check_annotations();
  }

  PairResult run(const Registrar& registrar, Device& device) && {
    estimate(registrar, device);
    compare_images();
    warp_image();
    warp_label();
    if (field_) {
      carry_points(*field_);
      finish_field(*field_);
    }
    return std::move(result_);
  }

 private:
  void check_annotations() const {
    const PairFiles& files = task_.files;
    if (files.fixed.points && fixed_.points_lps.size() != moving_.points_lps.size()) {
      throw InputError("{} has {} points and {} has {}\n  points are matched by row",
                       files.fixed.points->string(), fixed_.points_lps.size(),
                       files.moving.points ? files.moving.points->string() : "the moving image",
                       moving_.points_lps.size());
    }
    if (moving_.label && fixed_.label && moving_.label->channels != fixed_.label->channels) {
      throw InputError("{} has {} masks and {} has {}\n  the labels of a pair need as many each",
                       to_string(*files.moving.label), moving_.label->channels,
                       to_string(*files.fixed.label), fixed_.label->channels);
    }
  }

  void estimate(const Registrar& registrar, Device& device) {
    const Registration registration = register_blind(moving_, fixed_, registrar);
    moving_.mask.reset();
    fixed_.mask.reset();
    start_lps_ = registration.start_lps.value_or(starting_alignment(registration.pair.placement()));
    if (registration.ddf) {
      check_field(registration.ddf->values);
      field_ = Transform::displacement(
          displacement_between({registration.pair.fixed.placement(), 3, registration.ddf->values},
                               registration.pair.moving.placement())
              .as_field(fixed_grid_));
    } else if (moving_.label) {
      warped_label_ = predict_label(*moving_.label, registration, nearest_orthogonal(fixed_grid_));
    } else {
      throw InputError(
          "{} has no label\n  a conditional model predicts a label from the moving label, and no "
          "transform",
          moving_.name);
    }
    if (plan_.deepreg) {
      result_.deepreg = write_deepreg_pair(*staged_.deepreg, task_.indices, registration, moving_,
                                           fixed_, device);
    }
  }

  void check_field(const std::vector<float>& field) const {
    if (!std::ranges::all_of(field, [](float value) { return std::isfinite(value); })) {
      throw RunError("the field from {} to {} is not finite\n  check their intensities",
                     fixed_.name, moving_.name);
    }
    if (std::ranges::all_of(field, [](float value) { return value == 0; })) {
      log_warning("{}: the field is zero everywhere, so the transform is only the pre-alignment",
                  result_.id);
    }
  }

  void compare_images() {
    const RegisteredScans scans{moving_, fixed_, start_lps_, field_ ? &*field_ : nullptr,
                                warped_label_ ? &*warped_label_ : nullptr};
    const ViewOptions options{.is_one_of_many = plan_.pairs.size() > 50,
                              .knows_anatomy = has_geometry(task_.files.fixed)};
    write_file_atomically(output(kViewsFile), pair_views_json(scans, options));

    constexpr int kMostSamples = 64;
    const Grid coarse = coarsened(nearest_orthogonal(fixed_grid_), kMostSamples);
    const Stages images = sample_images(scans, coarse, NAN);
    result_.correlation_before = correlation(*images.fixed, *images.before);
    if (images.after) result_.correlation = correlation(*images.fixed, *images.after);
    fixed_.image = {};
  }

  void warp_image() {
    if (field_ && plan_.saved.warped_image) {
      const Image warped =
          resample(std::exchange(moving_.image, {}), *field_, dense_field_of(*field_)->grid);
      write_volume(output(kWarpedImageFile), warped);
    }
    moving_.image = {};
  }

  void warp_label() {
    if (moving_.label) {
      if (field_)
        warped_label_ = resample(*moving_.label, *field_, dense_field_of(*field_)->grid,
                                 {Interpolation::nearest});
      if (plan_.saved.warped_label) {
        write_volume(output(kWarpedLabelFile), *warped_label_, VolumeKind::label);
      }
      if (fixed_.label) {
        result_.labels = score_warped_label(*moving_.label, std::move(*fixed_.label),
                                            *warped_label_, start_lps_);
      }
    }
    moving_.label.reset();
    fixed_.label.reset();
    warped_label_.reset();
  }

  void carry_points(const Transform& field) {
    if (moving_.points_lps.empty()) return;
    const std::vector<Vec3> carried = field.inverse()(moving_.points_lps);
    const std::vector<Vec3>& targets = fixed_.points_lps;
    write_points(output(kWarpedPointsFile), carried, plan_.point_space, fixed_grid_,
                 distances_mm(targets, carried));
    if (targets.empty()) return;
    result_.tre_before_mm =
        Statistics(distances_mm(targets, moving_.points_lps, start_lps_)).mean();
    result_.tre_mm = Statistics(landmark_errors_mm(field, targets, moving_.points_lps)).mean();
  }

  void finish_field(const Transform& transform) {
    const Image& field = *dense_field_of(transform);
    const FieldRegularity regularity = measure_regularity(field);
    result_.folded_percent = regularity.folded_percent;
    result_.folded_strict_percent = regularity.folded_strict_percent;
    result_.sd_log_jacobian = regularity.sd_log_jacobian;
    if (plan_.saved.transform) write_field(output(kTransformFile), field);
    if (plan_.saved.jacobian) write_volume(output(kJacobianFile), jacobian_determinants(field));
    if (plan_.saved.inverse) {
      const Image inverse = transform.inverse().as_field(moving_grid_);
      result_.inverse_residual_voxels = inverse_residual_voxels(field, inverse);
      write_field(output(kInverseFile), inverse);
    }
  }

  /// The path for a file, which is noted as one of the pair's.
  std::filesystem::path output(std::string_view name) {
    result_.files.emplace_back(name);
    return staged_.folder / name;
  }

  const PredictionPlan& plan_;
  const PredictionPlan& staged_;
  const PairTask& task_;
  Scan moving_;
  Scan fixed_;
  Grid moving_grid_;
  Grid fixed_grid_;
  Affine start_lps_;
  std::optional<Transform> field_;
  std::optional<Image> warped_label_;
  PairResult result_;
};

}  // namespace

void predict_pair(const PredictionPlan& plan, const PairTask& task,
                  const std::string& method_digest, const Registrar& registrar, Device& device) {
  const auto start = std::chrono::steady_clock::now();
  const std::string request = request_digest(plan, task);
  const StagedPair staged(plan, task);
  PairResult result = PairPrediction(plan, staged.plan(), task).run(registrar, device);
  result.method_digest = method_digest;
  result.request_digest = request;
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  write_pair_result(staged.plan().folder / kResultFile, result);
  staged.commit();
}

}  // namespace voxwarp
