#include "engine/training/recipe.h"

#include "core/error.h"
#include "engine/metrics/batch_metrics.h"
#include "models/objective.h"

namespace voxwarp {

DataSetup data_setup_of(const Preprocessing& preprocessing) {
  const ValueRange intensities = preprocessing.intensity.range();
  return {preprocessing.moving_shape,
          preprocessing.fixed_shape,
          {preprocessing.classes(), preprocessing.label_kind == LabelKind::classes},
          intensities.low,
          intensities.high};
}

void describe(Keys& config, Recipe& recipe) {
  describe(config.section("dataset"), recipe.dataset);
  const DataSetup& data = recipe.data = data_setup_of(recipe.dataset.preprocessing);
  Keys& train = config.section("train");
  describe(train, recipe.network);
  describe(train.section("loss"), recipe.losses, data);
  recipe.network.segments = !recipe.losses.segmentation.empty();
  if (recipe.network.segments && !can_segment(recipe.network.backbone)) {
    train.section("loss").reject("segmentation",
                                 "only the backbone pyramid can segment each image by itself");
  }
  describe(train, recipe.train);
  if (recipe.train.symmetric && data.moving_extent != data.fixed_extent) {
    train.reject("symmetric",
                 fmt::format("the moving and fixed shapes differ ({} and {}), so a "
                             "pair cannot be turned round",
                             to_string(data.moving_extent), to_string(data.fixed_extent)));
  }
  if (recipe.train.best_by) {
    const std::vector<std::string> names = logged_columns(Objective(recipe.losses, data));
    train.position_of("best_by", *recipe.train.best_by, {names.begin(), names.end()});
  }
}

Recipe read_recipe(const Setting& config, int classes) {
  auto recipe = from_config<Recipe>(config);
  LabelSetup& labels = recipe.data.labels;
  if (recipe.network.method.predicts_label) {
    labels = kConditionalLabels;
  } else if (labels.classes == 0) {
    labels = {classes, true};
  }
  return recipe;
}

}  // namespace voxwarp
