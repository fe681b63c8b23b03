// The one loop that optimises a pair: stages, their levels, and steps of Adam.
#include "engine/optimisation/optimise.h"

#include <algorithm>
#include <cmath>

#include "core/device.h"
#include "core/error.h"
#include "core/log.h"
#include "core/ops/arithmetic.h"
#include "core/optim/optimizer.h"
#include "core/optim/update_rules.h"
#include "core/tape.h"
#include "data/scan.h"
#include "engine/optimisation/parametrisation.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

using Trial = Parametrisation::Trial;

struct StoppingRule {
  static constexpr int kStepsBetweenLooks = 10;
  int steps;
  double tolerance;
};

/// A stage's losses, on any level of its pyramid.
class StageObjective {
 public:
  StageObjective(const Losses& losses, const DataSetup& data)
      : objective_(losses, data), data_(data) {
    if (!losses.segmentation.empty()) throw InputError("a segmentation loss needs a network");
    if (std::ranges::all_of(objective_.terms(), is_regulariser)) {
      throw InputError(
          "a stage needs a loss that compares the two scans, with a weight above zero");
    }
  }

  Tensor operator()(const PairBatch& pair, const Trial& trial) const {
    const Tensor mismatch = sum(pair, trial.field, false);
    const Tensor roughness = trial.regularised ? sum(pair, trial.regularised, true) : Tensor();
    return roughness ? add(mismatch, roughness) : mismatch;
  }

 private:
  static bool is_regulariser(const Objective::Term& term) {
    return term.kind->name == "regularization";
  }

  Tensor sum(const PairBatch& pair, const Tensor& field, bool of_regularisers) const {
    const Prediction prediction{.ddf = field};
    LossInputs inputs(pair, prediction, data_);
    Tensor total;
    for (const Objective::Term& term : objective_.terms()) {
      if (is_regulariser(term) == of_regularisers)
        total = add_weighted(total, term.loss(inputs), term.weight);
    }
    return total;
  }

  Objective objective_;
  DataSetup data_;
};

Tensor flat(const Tensor& tensor) {
  return tensor.view(0, Shape::vector(static_cast<int>(tensor.elements())));
}

/// Improves `candidate` on one level, and returns parameters that are zero again.
Tensor descend(Parametrisation& candidate, const Level& level, const StageObjective& objective,
               StoppingRule rule) {
  Device& device = level.pair.fixed.image.device();
  const auto [shape, step_size] = candidate.enter(level.grids, device);
  Tensor parameters = Tensor::zeros(device, shape);
  const Tensor gradient = Tensor::zeros(device, shape);
  parameters.set_gradient_slot(std::make_shared<GradientSlot>(gradient));
  // A voxel's gradient is about 1 / voxels, which Adam's usual epsilon would swamp.
  Optimizer adam({Adam{.learning_rate = step_size, .beta_2 = 0.99, .epsilon = 1e-12}},
                 flat(parameters), flat(gradient));
  const Schedule decay{.decay = Schedule::Decay::cosine, .final_factor = 0.02};

  double earlier_loss = HUGE_VAL;
  for (int step = 0; step < rule.steps; ++step) {
    Tape tape;
    const Tensor loss = objective(level.pair, candidate.trial(parameters));
    if (rule.tolerance > 0 && step % StoppingRule::kStepsBetweenLooks == 0) {
      const double now = loss.to_host()[0];
      if (std::exchange(earlier_loss, now) - now < rule.tolerance * std::abs(now)) break;
    }
    tape.backward(loss, filled(device, loss.shape(), 1));
    adam.step(step, decay.factor(step, rule.steps));
  }
  candidate.accept(parameters);
  parameters.zero();
  return parameters;
}

/// The best is judged over the whole fixed image, so that none can win by leaving little overlap.
void keep_best_after_descent(StagePlan& plan, const Level& level, const StageObjective& objective,
                             StoppingRule rule) {
  PairBatch unmasked = level.pair;
  unmasked.moving.mask = unmasked.fixed.mask = {};
  std::vector<float> losses;
  for (const auto& candidate : plan.candidates) {
    const Tensor unchanged = descend(*candidate, level, objective, rule);
    if (plan.candidates.size() == 1) return;
    losses.push_back(objective(unmasked, candidate->trial(unchanged)).to_host()[0]);
  }
  std::swap(plan.candidates[0], plan.candidates[std::ranges::min_element(losses) - losses.begin()]);
  plan.candidates.resize(1);
}

}  // namespace

Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device, const WorkingSpace& space) {
  check_pair(pair);
  for (const Stage& stage : stages) check_stage(stage);
  device.make_current();
  Transform transform = start;
  const auto run = [&](const auto& stage) {
    if (stage.steps == 0) return;
    StagePlan plan = plan_stage(stage, pair, transform, space);
    const ImagePyramid pyramid(pair, plan.grids, stage.losses, space.intensity, device);
    const StageObjective objective(stage.losses, pyramid.setup());
    for (int level = 0; level < plan.levels; ++level) {
      keep_best_after_descent(
          plan, pyramid.level(plan.levels - 1 - level), objective,
          {level < plan.long_levels ? 2 * stage.steps : stage.steps, stage.tolerance});
    }
    transform = plan.candidates[0]->transform();
  };
  for (const Stage& stage : stages) std::visit(run, stage);
  return transform;
}

Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device) {
  return optimise(pair, start, stages, device, {});
}

Affine translation_for(const Pair& pair, Alignment alignment) {
  if (alignment == Alignment::header) return {};
  const auto middle = [&](const Image& image) {
    return alignment == Alignment::mass
               ? centre_of_mass_lps(image, fit_intensity_maps(image, {})[0])
               : image.grid.centre_lps();
  };
  return Affine::translation(middle(pair.moving.image) - middle(pair.fixed.image));
}

Transform align(const Pair& pair, Alignment alignment) {
  check_pair(pair);
  return Transform(translation_for(pair, alignment));
}

Affine find_affine(const Pair& pair, Device& device) {
  return register_pair(pair, RegisterOptions{.deformable = {.steps = 0}}, device)
      .as_affine()
      .value();
}

void check_found_field(const Image& field, const Pair& pair) {
  if (!std::ranges::all_of(field.values, [](float value) { return std::isfinite(value); })) {
    throw RunError("the field from {} to {} is not finite\n  check their intensities",
                   pair.fixed.name, pair.moving.name);
  }
  if (std::ranges::all_of(field.values, [](float value) { return value == 0; })) {
    log_warning(
        "{} to {}: the field is zero everywhere, so the transform is only the pre-alignment",
        pair.moving.name, pair.fixed.name);
  }
}

}  // namespace voxwarp
