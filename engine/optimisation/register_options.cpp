#include "engine/optimisation/optimise.h"

#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// Coarse levels double it.
constexpr int kMostSteps = 1 << 29;

}  // namespace

void describe_stage(Keys& keys, AffineStage& stage) {
  keys.between("affine_steps", stage.steps, 0, kMostSteps);
}

void describe_stage(Keys& keys, DeformableStage& stage) {
  keys.between("steps", stage.steps, 0, kMostSteps);
  keys.between("levels", stage.levels, 1, 8);
  keys.positive("step_size", stage.step_size);
  keys.between("blur", stage.blur, 0.0, 100.0);
  if (keys.present("spacing", stage.spacing_mm)) keys.positive("spacing", *stage.spacing_mm);
}

void describe(Keys& config, RegisterOptions& options) {
  Keys& keys = config.section("register");
  // `best` starts from the centres and also tries the headers.
  constexpr int kBest = 3;
  int align = options.affine.restarts.empty() ? static_cast<int>(options.start) : kBest;
  keys.one_of("align", align, {"centre", "header", "mass", "best"});
  if (align != kBest) {
    options.start = static_cast<Alignment>(align);
    options.affine.restarts.clear();
  }
  describe_stage(keys, options.affine);
  describe_intensity(keys, options.space.intensity);
  describe_stage(keys, options.deformable);
  describe_pairwise(keys.section("loss"), options.deformable.losses);
  options.affine.losses = options.deformable.losses;
}

void check_stage(const Stage& stage) {
  Keys keys;
  std::visit(
      [&](auto copy) {
        describe_stage(keys, copy);
        keys.fraction("tolerance", copy.tolerance);
      },
      stage);
}

Transform register_pair(const Pair& pair, const RegisterOptions& options, Device& device) {
  return optimise(pair, align(pair, options.start), {options.affine, options.deformable}, device,
                  options.space);
}

Transform register_pair(const Pair& pair, Device& device, std::string_view image_loss) {
  RegisterOptions options;
  options.affine.losses = options.deformable.losses = pairwise_losses(image_loss);
  return register_pair(pair, options, device);
}

}  // namespace voxwarp
