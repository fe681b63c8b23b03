#include "engine/optimisation/optimise.h"

#include <algorithm>
#include <cmath>

#include "core/device.h"
#include "core/error.h"
#include "core/log.h"
#include "data/scan.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

/// Coarse levels double it.
constexpr int kMostSteps = 1 << 29;

bool subtracts_images(const Stage& stage) {
  const auto has_ssd = [](const auto& own) {
    if constexpr (requires { own.losses; })
      return std::ranges::any_of(own.losses.image, [](const ImageLoss& loss) {
        return holds_alternative<loss::Ssd>(loss);
      });
    return false;
  };
  return std::visit(has_ssd, stage);
}

void check_stage(const PoseSearch&) {}

template <class Descending>
void check_stage(Descending stage) {
  Keys keys;
  describe_stage(keys, stage);
  keys.fraction("tolerance", stage.tolerance);
}

}  // namespace

void describe_stage(Keys& keys, AffineStage& stage) {
  keys.between("affine_steps", stage.steps, 0, kMostSteps);
}

void describe_stage(Keys& keys, DeformableStage& stage) {
  keys.between("steps", stage.steps, 0, kMostSteps);
  keys.between("levels", stage.levels, 0, 8);
  keys.positive("step_size", stage.step_size);
  keys.between("blur", stage.blur, 0.0, 100.0);
  if (keys.present("spacing", stage.spacing_mm)) keys.positive("spacing", *stage.spacing_mm);
  if (keys.present("coarse_steps", stage.coarse_steps))
    keys.between("coarse_steps", *stage.coarse_steps, 0, kMostSteps);
  if (keys.has("detail_steps") || stage.detail_steps != 0)
    keys.between("detail_steps", stage.detail_steps, 0, kMostSteps);
  if (keys.has("symmetric") || stage.is_symmetric) keys.value("symmetric", stage.is_symmetric);
  if (keys.has("match_contrast") || stage.matches_contrast)
    keys.value("match_contrast", stage.matches_contrast);
}

const ImagePyramid& Workbench::linear_pyramid(bool is_swapped, const Losses& losses) {
  const std::array kind{is_swapped, losses.label.empty(), losses.landmark.empty()};
  if (std::exchange(pyramid_kind_, kind) != kind || !pyramid_) {
    const WorkingPair own = is_swapped ? pair.swapped() : pair;
    pyramid_.emplace(own, linear_grids(own, sampling_), losses, device,
                     sampling_ == Sampling::precise ? Interpolation::cubic : Interpolation::linear);
  }
  return *pyramid_;
}

Optimised optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device, const WorkingSpace& space) {
  check_pair(pair);
  for (const Stage& stage : stages) std::visit([](const auto& own) { check_stage(own); }, stage);
  device.make_current();
  const bool subtracts = std::ranges::any_of(stages, subtracts_images);
  const WorkingScan fixed(pair.fixed, space.intensity, subtracts);
  const WorkingScan moving(pair.moving, space.intensity, subtracts);
  Workbench bench({fixed, moving, space.intensity}, space, device);
  Optimised found{start};
  for (const Stage& stage : stages) {
    const auto run = [&](const auto& own) { return run_stage(own, found.transform, bench); };
    found.transform = std::visit(run, stage);
    if (!holds_alternative<DeformableStage>(stage)) found.linear = leading_map(found.transform);
  }
  return found;
}

Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device) {
  return optimise(pair, start, stages, device, {}).transform;
}

Transform align(const Pair& pair, Alignment alignment) {
  check_pair(pair);
  const WorkingScan fixed(pair.fixed, {});
  const WorkingScan moving(pair.moving, {});
  return Transform(first_guess({fixed, moving}, alignment));
}

Affine find_affine(const Pair& pair, Device& device) {
  const AffineStage stage{.restarts = {Alignment::header}};
  return optimise(pair, align(pair, Alignment::centre), {stage}, device,
                  {.sampling = Sampling::quick})
      .linear.value();
}

void check_found_field(const Image& field, const Scan& fixed, const Scan& moving) {
  if (!std::ranges::all_of(field.values, [](float value) { return std::isfinite(value); })) {
    throw RunError("the field from {} to {} is not finite\n  check their intensities", fixed.name,
                   moving.name);
  }
  if (std::ranges::all_of(field.values, [](float value) { return value == 0; })) {
    log_warning(
        "{} to {}: the field is zero everywhere, so the transform is only the pre-alignment",
        moving.name, fixed.name);
  }
}

}  // namespace voxwarp
