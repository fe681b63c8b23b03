#include "engine/training/data_fit.h"

#include "core/error.h"
#include "core/log.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

/// Empty if a loss of this kind applies.
std::string_view obstacle(const LossKind& kind, const Method& method, const Split& split) {
  if (kind.needs_field && method.predicts_label) return kConditionalHasNoField;
  if (kind.needs_labels && !split.has_labels()) return "the training data has no labels";
  if (kind.needs_points && !split.has_points()) return "the training data has no points";
  return {};
}

void check_losses(const Recipe& recipe, const Split& training) {
  const Method& method = recipe.network.method;
  bool compares_scans = false;
  const Objective objective(recipe.losses, recipe.data);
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
}

}  // namespace

Recipe fit_to_data(Recipe recipe, const Dataset& dataset) {
  const std::optional<Split>& training = dataset.split(SplitName::train);
  const std::optional<Split>& validation = dataset.split(SplitName::valid);
  if (!training) throw InputError("there is no training data\n  set dataset.train.dir");
  recipe.dataset.preprocessing = dataset.preprocessing;
  recipe = resolved(std::move(recipe));
  if (recipe.network.method.predicts_label) {
    check_conditional_data(recipe.data.labels,
                           training->has_labels() && (!validation || validation->has_labels()));
  }
  check_losses(recipe, *training);

  std::optional<std::string>& best_by = recipe.train.best_by;
  if (!validation && best_by)
    log_warning("train.best_by is not used: there is no validation split");
  if (validation && !best_by) best_by = validation->has_labels() ? "metric/dice_binary" : "loss";
  return recipe;
}

}  // namespace voxwarp
