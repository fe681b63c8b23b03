#include "workflow/samples.h"

#include <algorithm>

#include "core/cpu/threads.h"
#include "data/dataset/scan_list.h"
#include "data/preprocess/scan_plan.h"
#include "data/transform/grid_transform.h"
#include "engine/training/trainer.h"
#include "workflow/recipe.h"

namespace voxwarp {

Samples::Samples(const Recipe& recipe, SplitName name) : name_(name) {
  Setting config = parse_yaml(
      "train: {epochs: 1, backbone: {name: pyramid}, preprocess: {batch_size: 1}}", "the defaults");
  config.merge(RecipeLayers::of(recipe).resolved());
  const RecipeOptions options = read_recipe(config);
  if (!options.dataset.split(name).exists())
    throw InputError("the config has no {0}\n  set {0}.dir or {0}.pairs", config_path(name));
  seed_ = options.train.seed;
  batch_size_ = options.train.batch_size;
  point_space_ = options.dataset.point_space;
  changes_appearance_ =
      name == SplitName::train && std::ranges::any_of(options.train.augmentation, is_of_appearance);
  OpeningOptions opening = opening_for(options, cpu::available_cores());
  // The training split settles what the config leaves open, and is checked against validation.
  if (name == SplitName::test) opening.splits = {SplitName::train, name};
  dataset_ = open_dataset(options.dataset, opening);
}

std::vector<PairItem> Samples::items(int epoch) const {
  if (name_ != SplitName::train) return split().evaluation_items();
  std::vector<PairItem> all;
  for (const std::vector<PairItem>& batch : split().training_batches(seed_, epoch, batch_size_))
    all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

Transform Samples::transform_of(const PairItem& item, Image voxels) const {
  const PlacedPair pair = split().plan(item);
  const ScanPlan& fixed = *pair.fixed.plan;
  const ScanPlan& moving = *pair.moving.plan;
  if (voxels.extent() != fixed.placement.extent || voxels.channels != 3) {
    throw InputError("the field has {} channels of {} voxels, where 3 of {} are expected",
                     voxels.channels, to_string(voxels.extent()),
                     to_string(fixed.placement.extent));
  }
  const auto to_world = [](const ScanPlan& plan) {
    return plan.distortion.transform().then(Transform(plan.placement.voxel_to_lps));
  };
  voxels.grid = {voxels.extent(), {}};
  return to_world(fixed)
      .inverse()
      .then(Transform::displacement(std::move(voxels), Beyond::nearest))
      .then(to_world(moving));
}

}  // namespace voxwarp
