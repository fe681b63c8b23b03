#include "engine/optimisation/pipeline.h"

#include <algorithm>

#include "core/device.h"
#include "core/error.h"
#include "core/log.h"
#include "data/scan.h"
#include "data/transform/grid_transform.h"
#include "engine/metrics/scorer.h"
#include "engine/optimisation/large_scans.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

/// Throws for what is out of range, and returns whether the stage subtracts one image from the
/// other.
template <class AnyStage>
bool check_stage(AnyStage stage) {
  if constexpr (requires { stage.losses; }) {
    Keys keys;
    if constexpr (std::is_same_v<AnyStage, DeformableStage>) describe_stage(keys, stage);
    keys.between("steps", stage.steps, 0, kMostStageSteps);
    keys.fraction("tolerance", stage.tolerance);
    if (!stage.losses.segmentation.empty()) throw InputError("a segmentation loss needs a network");
    const Objective objective(stage.losses, {});
    if (std::ranges::all_of(objective.terms(),
                            [](const auto& term) { return term.kind->name == "regularization"; }))
      throw InputError(
          "a stage needs a loss that compares the two scans, with a weight above zero");
    return std::ranges::count(stage.losses.image, loss::Ssd::name,
                              [](const ImageLoss& own) { return name_of(own); }) > 0;
  }
  return false;
}

/// A field that follows labels agrees a little less than one that follows the images alone, so that
/// is no reason to give it up.
bool agrees_clearly_better(const Transform& one, const Transform& other, const Pair& pair,
                           Device& device) {
  constexpr double kShareOfTheRest = 0.1;
  const double to_beat = evidence_of(pair, other, device).agreement;
  return evidence_of(pair, one, device).agreement - to_beat > kShareOfTheRest * (1 - to_beat);
}

/// `other`, after the stages of a network that has given way to it.
Registration in_place_of(Registration& given_up, Registration other) {
  for (StageResult& stage : given_up.stages) stage.was_kept = false;
  other.stages.insert(other.stages.begin(), given_up.stages.begin(), given_up.stages.end());
  other.start = given_up.start;
  other.network = {given_up.network.value().grids, given_up.network.value().intensity};
  other.novelty = given_up.novelty;
  return other;
}

}  // namespace

void describe_stage(Keys& keys, DeformableStage& stage) {
  keys.between("steps", stage.steps, 0, kMostStageSteps);
  keys.between("levels", stage.levels, 0, 8);
  keys.positive("step_size", stage.step_size);
  keys.between("blur", stage.blur, 0.0, 100.0);
  if (keys.present("spacing", stage.spacing_mm)) keys.positive("spacing", *stage.spacing_mm);
  const Setting* coarse = keys.peek("coarse_steps");
  if (coarse != nullptr && coarse->text == "twice") stage.coarse_steps.reset();
  stage.coarse_steps ? keys.between("coarse_steps", *stage.coarse_steps, 0, kMostStageSteps)
                     : keys.record("coarse_steps", Setting::scalar("twice"));
  keys.between("detail_steps", stage.detail_steps, 0, kMostStageSteps);
  keys.value("symmetric", stage.is_symmetric);
  keys.value("weigh_overlap", stage.weighs_overlap);
  keys.value("match_contrast", stage.matches_contrast);
  keys.value("adaptive", stage.is_adaptive);
  keys.positive("smoothness", stage.smoothness);
}

const WorkingPair& StageContext::pair() {
  if (!pair_) {
    const Pair& own = labelled_ ? *labelled_ : scans;
    const IntensityScaling& scaling = found.network ? found.network->intensity : pipeline.intensity;
    if (may_reduce) {
      reduced_fixed_ = reduced_if_huge(own.fixed, own.moving);
      reduced_moving_ = reduced_if_huge(own.moving, own.fixed);
    }
    pair_.emplace(WorkingPair{
        fixed_.emplace(reduced_fixed_ ? *reduced_fixed_ : own.fixed, scaling, subtracts_images),
        moving_.emplace(reduced_moving_ ? *reduced_moving_ : own.moving, scaling, subtracts_images),
        scaling});
  }
  return *pair_;
}

const Transform& StageContext::so_far() {
  if (!found.transform)
    found.transform = found.start = Transform(first_guess(pair(), pipeline.first_guess));
  return *found.transform;
}

void StageContext::leave_out_missing_tissue(Missing extent) {
  const std::optional<Affine> map = so_far().as_affine();
  const WorkingPair& own = pair();
  if (!map) return;
  const auto update = [&](WorkingScan& scan, const std::optional<Image>& missing) {
    if (!missing && !scan.has_missing()) return;
    scan.set_missing(missing);
    pyramid_.reset();
  };
  update(fixed_.value(), missing_tissue(own.fixed, own.moving, *map, extent));
  update(moving_.value(), missing_tissue(own.moving, own.fixed, map->inverse(), extent));
}

const ImagePyramid& StageContext::linear_pyramid(bool is_swapped, const Losses& losses,
                                                 Sampling sampling) {
  const bool is_precise = sampling == Sampling::precise;
  const std::array kind{is_swapped, losses.label.empty(), losses.landmark.empty(), is_precise};
  if (std::exchange(pyramid_kind_, kind) != kind || !pyramid_) {
    const WorkingPair own = is_swapped ? pair().swapped() : pair();
    pyramid_.emplace(own, linear_grids(own, sampling), losses, device,
                     is_precise ? Interpolation::cubic : Interpolation::linear);
  }
  return *pyramid_;
}

bool StageContext::take_predicted_labels(const PairPlacement& fine, const PairPlacement& grids) {
  const NetworkView& view = found.network.value();
  if (!view.segment)
    throw InputError("a label loss after a network needs one that was trained to segment");
  const auto labelled = [&](const Scan& scan, int side, const Grid& found_on, const Grid& grid) {
    return Scan{
        scan.name, scan.image,
        resample(view.segment(side, found_on), {}, grid, {Interpolation::label, 0, &device}),
        scan.mask};
  };
  Pair own{labelled(scans.fixed, 1, fine.fixed, grids.fixed),
           labelled(scans.moving, 0, fine.moving, grids.moving)};
  const std::vector<LabelId> ids = label_ids(own.fixed.label.value());
  if (std::ranges::find_first_of(ids, label_ids(own.moving.label.value())) == ids.end()) {
    log_warning(
        "{} to {}: the network finds none of its labels in both scans, so the result is "
        "doubtful\n  check that they show what it was trained on",
        scans.moving.name, scans.fixed.name);
    return false;
  }
  forget_pair();
  labelled_ = std::move(own);
  return true;
}

void check_found_field(const Image& field, const Pair& pair) {
  const auto& [fixed, moving] = pair;
  if (!std::ranges::all_of(field.values, [](float value) { return std::isfinite(value); }))
    throw RunError("the field from {} to {} is not finite\n  check their intensities", fixed.name,
                   moving.name);
  if (std::ranges::all_of(field.values, [](float value) { return value == 0; }))
    log_warning(
        "{} to {}: the field is zero everywhere, so the transform is only the pre-alignment",
        moving.name, fixed.name);
}

Registration Pipeline::run(const Pair& pair, Device& device,
                           const std::optional<Transform>& initial) const {
  return resume(pair, device, {initial.value_or(Transform()), initial});
}

Registration Pipeline::resume(const Pair& pair, Device& device, Registration so_far) const {
  check_pair(pair);
  const std::optional<Transform> initial = so_far.transform;
  StageContext context(pair, *this, device);
  context.has_start = initial.has_value();
  for (const Stage& stage : stages)
    context.subtracts_images |= std::visit([](const auto& own) { return check_stage(own); }, stage);
  // A network is used to where its alignment has put scans.
  context.may_reduce = !so_far.network && std::ranges::all_of(stages, [](const Stage& stage) {
    return std::visit(
        [](const auto& own) {
          if constexpr (requires { own.sampling; })
            return own.sampling == Sampling::precise;
          else if constexpr (requires { own.spacing_mm; })
            return !own.spacing_mm;
          else
            return false;
        },
        stage);
  });
  require_memory_for(pair, stages, device);
  device.make_current();
  Registration& found = context.found;
  found = std::move(so_far);
  std::shared_ptr<const Pipeline> rival;
  for (const Stage& stage : stages) {
    found.stages.push_back(
        std::visit([&](const auto& own) { return run_stage(own, context); }, stage));
    found.transform = found.stages.back().transform;
    if (found.network) context.forget_pair();
    if (found.network && found.network->replacement) {
      rival = found.network->replacement;
      if (found.network->trust == 0) return in_place_of(found, rival->run(pair, device, initial));
    }
    const StageResult& last = found.stages.back();
    if (last.was_kept) found.held_out.reset();
    if (std::isfinite(last.stiffness) && !std::isnan(last.evidence.agreement))
      found.held_out = last.evidence;
    if (holds_alternative<AffineStage>(stage) || holds_alternative<PoseSearch>(stage))
      found.linear = leading_map(*found.transform);
  }
  const Transform& own = context.so_far();
  if (rival) {
    Registration other = rival->run(pair, device, initial);
    if (agrees_clearly_better(other.transform.value(), own, pair, device))
      return in_place_of(found, std::move(other));
  }
  return std::move(found);
}

Pipeline prealignment(const Preprocessing& preprocessing) {
  Pipeline pipeline{.intensity = IntensityScaling::usual_percentiles()};
  AffineStage affine{.losses = pairwise_losses(preprocessing.align_loss),
                     .restarts = {Alignment::header},
                     .sampling = Sampling::quick};
  if (preprocessing.prealignment == Prealignment::to_template) {
    // Both are thumbnails, whose intensities are scaled already.
    pipeline = {.first_guess = Alignment::mass,
                .intensity = {IntensityScaling::Kind::window, 0, 1}};
    affine.steps = 30;
    affine.restarts = {Alignment::centre};
  }
  if (preprocessing.searches_pose) pipeline.stages.emplace_back(PoseSearch{Sampling::quick});
  pipeline.stages.emplace_back(affine);
  return pipeline;
}

std::vector<StageResult> run_stages(const Pair& pair, const std::vector<Stage>& stages,
                                    Device& device, const std::optional<Transform>& start) {
  return Pipeline{stages}.run(pair, device, start).stages;
}

Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device) {
  return Pipeline{stages}.run(pair, device, start).transform.value();
}

Transform align(const Pair& pair, Alignment alignment) {
  check_pair(pair);
  return Transform(
      first_guess({WorkingScan(pair.fixed, {}), WorkingScan(pair.moving, {})}, alignment));
}

}  // namespace voxwarp
