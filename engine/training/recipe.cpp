#include "engine/training/recipe.h"

#include "core/error.h"
#include "core/log.h"
#include "data/dataset/dataset.h"
#include "engine/metrics/batch_metrics.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

/// Empty if a loss of this kind applies.
std::string obstacle(const LossKind& kind, const Method& method, const Split& split) {
  if (kind.needs_field && method.predicts_label)
    return fmt::format("the {} method makes no field", method.name);
  if (kind.needs_labels && !split.has_labels()) return "the training data has no labels";
  if (kind.needs_points && !split.has_points()) return "the training data has no points";
  return {};
}

void check_losses(const Recipe& recipe, const Split& training) {
  const Method& method = recipe.network.method;
  bool compares_scans = false;
  const Objective objective(recipe.losses, recipe.data);
  for (const Objective::Term& term : objective.terms()) {
    if (const std::string why = obstacle(*term.kind, method, training); !why.empty()) {
      log_warning("{} is not used: {}", term.name, why);
    } else if (term.kind->name != "regularization") {
      compares_scans = true;
    }
  }
  if (!compares_scans) {
    throw InputError(
        "train.loss has no loss that compares the two scans, so there is nothing to learn\n"
        "  add an image loss, such as `image: {{name: lncc}}`, or a label loss and labels");
  }
}

}  // namespace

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
    labels = {.classes = 1, .holds_indices = false};
  } else if (labels.classes == 0) {
    labels = {classes, true};
  }
  return recipe;
}

Recipe fit_to_data(Recipe recipe, const Dataset& dataset) {
  const std::optional<Split>& training = dataset.split(SplitName::train);
  const std::optional<Split>& validation = dataset.split(SplitName::valid);
  if (!training) throw InputError("there is no training data\n  set dataset.train.dir");
  recipe.dataset.preprocessing = dataset.preprocessing;
  recipe = resolved(std::move(recipe));
  if (recipe.network.method.predicts_label) {
    check_label_prediction_data(
        recipe.data.labels, training->has_labels() && (!validation || validation->has_labels()));
  }
  check_losses(recipe, *training);

  std::optional<std::string>& best_by = recipe.train.best_by;
  if (!validation && best_by)
    log_warning("train.best_by is not used: there is no validation split");
  if (validation && !best_by) best_by = validation->has_labels() ? "metric/dice_binary" : "loss";
  return recipe;
}

}  // namespace voxwarp
