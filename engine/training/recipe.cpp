#include "engine/training/recipe.h"

#include <utility>

#include "data/dataset/dataset_options.h"
#include "engine/metrics/batch_metrics.h"
#include "models/model.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

void check_symmetry(const Options& train, const DataSetup& data) {
  if (data.moving_extent == data.fixed_extent) return;
  train.reject("symmetric", "the moving and fixed shapes differ (" + to_string(data.moving_extent) +
                                " and " + to_string(data.fixed_extent) +
                                "), so a pair cannot be turned round");
}

void check_best_by(const Options& train, const Objective& objective) {
  const std::vector<std::string> names = logged_columns(objective);
  train.one_of("best_by", {names.begin(), names.end()});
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

Recipe read_recipe(Setting config, const DataSetup& data) {
  const Options root(config);
  read_dataset_options(root.section("dataset"));
  const Options train = root.section("train");
  const Model model(train, data);
  const Objective objective(train.section("loss"), data);
  TrainOptions options = read_train_options(train);
  root.reject_unknown_keys();

  if (options.symmetric) check_symmetry(train, data);
  if (options.best_by) check_best_by(train, objective);
  return {std::move(config), data, std::move(options)};
}

Recipe read_recipe_without_data(Setting config, int classes) {
  const Options root(config);
  DataSetup data = data_setup_of(read_dataset_options(root.section("dataset")).preprocessing);
  const Setting* method = root.section("train").peek("method");
  if (method != nullptr && method->text == "conditional") {
    data.labels = {1, false};
  } else if (data.labels.classes == 0) {
    data.labels = {classes, true};
  }
  return read_recipe(std::move(config), data);
}

}  // namespace voxwarp
