#include "engine/training/data_fit.h"

#include "core/error.h"
#include "core/log.h"
#include "models/model.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

/// Empty if a loss of this kind applies.
std::string_view obstacle(const LossKind& kind, const Method& method, const Split& split) {
  if (kind.needs_field && method.predicts_label) return "the conditional method makes no field";
  if (kind.needs_labels && !split.has_labels()) return "the training data has no labels";
  if (kind.needs_points && !split.has_points()) return "the training data has no points";
  return {};
}

void check_conditional(const Options& train, const Recipe& recipe, bool all_labelled) {
  if (!all_labelled) {
    train.reject("method", "it predicts one label from another, so every split needs labels");
  }
  if (recipe.data.labels.classes > 1) {
    train.reject("method", fmt::format("it predicts one mask, and the label maps have {} ids; "
                                       "choose one with dataset.labels, or use 4D stacks of masks",
                                       recipe.data.labels.classes));
  }
}

void fit_recipe_to_data(Recipe& recipe, const Split& training,
                        const std::optional<Split>& validation) {
  const Options train = Options(recipe.config).section("train");
  const Method& method = train.row_of("method", methods());
  if (method.predicts_label) {
    check_conditional(train, recipe,
                      training.has_labels() && (!validation || validation->has_labels()));
  }

  bool compares_scans = false;
  const Objective objective(train.section("loss"), recipe.data);
  for (const Objective::Term& term : objective.terms()) {
    if (const std::string_view why = obstacle(*term.kind, method, training); !why.empty()) {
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

  if (validation) {
    recipe.train.best_by =
        train.get<std::string>("best_by", validation->has_labels() ? "metric/dice_binary" : "loss");
  } else if (recipe.train.best_by) {
    log_warning("train.best_by is not used: there is no validation split");
  }
}

}  // namespace

Recipe read_recipe_for(const Dataset& dataset, Setting config) {
  const std::optional<Split>& training = dataset.split(SplitName::train);
  if (!training) throw InputError("there is no training data\n  set dataset.train.dir");
  Recipe recipe = read_recipe(std::move(config), data_setup_of(dataset.preprocessing));
  fit_recipe_to_data(recipe, *training, dataset.split(SplitName::valid));
  return recipe;
}

}  // namespace voxwarp
