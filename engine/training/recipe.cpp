#include "engine/training/recipe.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.h"
#include "core/log.h"
#include "data/dataset/dataset.h"
#include "engine/metrics/batch_metrics.h"
#include "models/objective.h"

namespace voxwarp {
namespace {

/// Empty if the data has what a loss of this kind needs.
std::string_view lack_of(const LossKind& kind, const Split& split) {
  if (kind.needs_labels && !split.has_labels()) return "the training data has no labels";
  if (kind.needs_both_labels && !split.some_pair_has_labels())
    return "no training pair has a label for both scans";
  if (kind.needs_points && !split.some_pair_has_points())
    return "no training pair has points for both scans";
  return {};
}

bool has_term(const RecipeOptions& recipe, const std::string& name) {
  const Objective objective(recipe.losses, recipe.data);
  return std::ranges::count(objective.terms(), name, &Objective::Term::name) > 0;
}

void check_label_use(const RecipeOptions& recipe, const Split& training) {
  if (recipe.train.refinement && !recipe.train.refinement->losses.label.empty() &&
      !training.has_labels())
    throw InputError("train.refine has a label loss, but the training data has no labels to learn");
  const std::vector<LabelId>& ids = recipe.dataset.preprocessing.label_ids;
  for (const AugmentationStep& step : recipe.train.augmentation) {
    const auto* flip = std::get_if<augment::Flip>(&step);
    for (const LabelId id : flip != nullptr ? flip->swap_labels : std::vector<LabelId>{}) {
      if (!std::ranges::binary_search(ids, id))
        throw InputError("swap_labels has the id {}, which is not among dataset.labels", id);
    }
  }
}

/// DeepReg's configs keep their label loss beside `labeled: false`, and their image loss and
/// regulariser beside the method `conditional`.
void check_losses(const RecipeOptions& recipe, const Split& training,
                  const std::optional<RecipeOptions>& began) {
  const Method& method = recipe.network.method;
  bool compares_scans = false;
  const Objective objective(recipe.losses, recipe.data);
  for (const Objective::Term& term : objective.terms()) {
    const LossKind& kind = *term.kind;
    const std::string_view lack = lack_of(kind, training);
    if (kind.needs_field && method.predicts_label) {
      log_warning("{} is not used: the {} method makes no field", term.name, method.name);
    } else if (lack.empty()) {
      compares_scans = compares_scans || kind.name != "regularization";
    } else if ((kind.needs_labels && recipe.dataset.split(SplitName::train).labeled == false) ||
               (began && has_term(*began, term.name))) {
      log_warning("{} is not used: {}", term.name, lack);
    } else {
      throw InputError(
          "train.loss.{0} cannot be used: {1}\n  add them to the data, or remove the loss with "
          "--set "
          "train.loss.{0}=null",
          kind.name, lack);
    }
  }
  if (!compares_scans) {
    throw InputError(
        "train.loss has no loss that compares the two scans, so there is nothing to learn\n"
        "  add an image loss, such as `image: {{name: lncc}}`, or a label loss and labels");
  }
}

constexpr std::array kFixedForARun = {"train.method",
                                      "train.backbone",
                                      "train.optimizer.name",
                                      "train.segmenter.places",
                                      "train.segmenter.detail.zoom",
                                      "train.segmenter.detail.channels",
                                      "dataset.slice_axis",
                                      "dataset.image_shape",
                                      "dataset.fit",
                                      "dataset.spacing",
                                      "dataset.moving_image_shape",
                                      "dataset.intensity",
                                      "dataset.orientation",
                                      "dataset.labels",
                                      "dataset.fixed_image_shape",
                                      "dataset.align",
                                      "dataset.channels",
                                      "dataset.mask_margin"};

using Values = std::map<std::string, std::string>;

/// A list of one counts as its item, as it does wherever a config takes both.
void flatten(const Setting& setting, const std::string& path, Values& values) {
  using Kind = Setting::Kind;
  const std::vector<Setting>& children = setting.children;
  if (setting.kind == Kind::scalar) {
    values[path] = setting.text;
  } else if (setting.kind == Kind::map) {
    for (const Setting& entry : children) {
      flatten(entry, path.empty() ? entry.key : path + "." + entry.key, values);
    }
  } else if (children.size() == 1) {
    flatten(children[0], path, values);
  } else {
    for (std::size_t n = 0; n < children.size(); ++n) {
      flatten(children[n], fmt::format("{}[{}]", path, n), values);
    }
  }
}

}  // namespace

DataSetup data_setup_of(const Preprocessing& preprocessing) {
  const ValueRange intensities = preprocessing.intensity.range();
  return {preprocessing.moving_shape,
          preprocessing.fixed_shape,
          {preprocessing.classes(), preprocessing.label_kind == LabelKind::classes},
          intensities.low,
          intensities.high,
          preprocessing.channels};
}

void describe(Keys& config, RecipeOptions& recipe) {
  describe(config.section("dataset"), recipe.dataset);
  const DataSetup& data = recipe.data = data_setup_of(recipe.dataset.preprocessing);
  Keys& train = config.section("train");
  describe(train, recipe.network);
  describe(train.section("loss"), recipe.losses, data);
  const auto has_segmentation = [&](std::string_view name) {
    return std::ranges::any_of(recipe.losses.segmentation,
                               [&](const SegmentationLoss& own) { return name_of(own) == name; });
  };
  recipe.network.segments = has_segmentation(loss::SegmentationDice::name);
  if (std::optional<SegmenterOptions>& segmenter = recipe.network.segmenter;
      has_segmentation(loss::SegmentationSampled::name)) {
    describe(train.section("segmenter"), segmenter ? *segmenter : segmenter.emplace(),
             data.fixed_extent);
  } else if (train.has("segmenter") || segmenter) {
    train.reject(
        "segmenter",
        "this needs train.loss.segmentation: {name: sampled}; add that, or remove this key");
  }
  if (!recipe.losses.segmentation.empty() && !can_segment(recipe.network.backbone)) {
    train.section("loss").reject("segmentation",
                                 "only the backbone pyramid can segment each image by itself");
  }
  describe(train, recipe.train);
  const std::optional<DeformableStage>& refinement = recipe.train.refinement;
  if (recipe.network.method.predicts_label && (refinement || recipe.train.compare_pairs > 0))
    train.reject(refinement ? "refine" : "compare_pairs", "this needs a method that makes a field");
  if (refinement && !refinement->losses.label.empty() && !recipe.network.segmenter) {
    train.section("refine").section("loss").reject(
        "label",
        "this compares the labels that the network predicts, which needs train.loss.segmentation: "
        "{name: sampled}");
  }
  if (recipe.train.symmetric && data.moving_extent != data.fixed_extent) {
    train.reject("symmetric",
                 fmt::format("the moving and fixed shapes differ ({} and {}), so a "
                             "pair cannot be turned round",
                             to_string(data.moving_extent), to_string(data.fixed_extent)));
  }
  if (recipe.train.best_by) {
    std::vector<std::string> names = logged_columns(Objective(recipe.losses, data));
    names.emplace_back(kLastIsBest);
    train.position_of("best_by", *recipe.train.best_by, {names.begin(), names.end()});
  }
}

std::optional<PatchShape> patch_of(const RecipeOptions& recipe) {
  const std::optional<SegmenterOptions>& segmenter = recipe.network.segmenter;
  if (!segmenter || !segmenter->detail) return std::nullopt;
  return PatchShape{segmenter->detail->patch, segmenter->detail->zoom};
}

RecipeOptions read_recipe(const Setting& config, int classes) {
  auto recipe = from_config<RecipeOptions>(config);
  LabelSetup& labels = recipe.data.labels;
  if (recipe.network.method.predicts_label) {
    labels = {.classes = 1, .holds_indices = false};
  } else if (labels.classes == 0) {
    labels = {classes, true};
  }
  return recipe;
}

RecipeOptions fit_to_data(RecipeOptions recipe, const Dataset& dataset,
                          const std::optional<RecipeOptions>& began) {
  const std::optional<Split>& training = dataset.split(SplitName::train);
  const std::optional<Split>& validation = dataset.split(SplitName::valid);
  if (!training) throw InputError("there is no training data\n  set dataset.train.dir");
  recipe.dataset.preprocessing = dataset.preprocessing;
  recipe.dataset.channels = dataset.preprocessing.channels;
  recipe = resolved(std::move(recipe));
  if (recipe.network.method.predicts_label) {
    check_label_prediction_data(
        recipe.data.labels, training->has_labels() && (!validation || validation->has_labels()));
  }
  check_losses(recipe, *training, began);
  check_label_use(recipe, *training);
  if (!validation && (recipe.train.compare_pairs > 0 || recipe.train.validation_pairs > 0))
    log_warning(
        "train.compare_pairs and validation_pairs are not used: there is no validation split");

  std::optional<std::string>& best_by = recipe.train.best_by;
  if (!validation && best_by)
    log_warning("train.best_by is not used: there is no validation split");
  if (validation && !best_by) best_by = validation->has_labels() ? "metric/dice_binary" : "loss";
  return recipe;
}

std::map<std::string, std::vector<std::string>> differing_keys(
    const std::vector<RecipeOptions>& recipes) {
  std::map<std::string, std::vector<std::string>> keys;
  for (std::size_t n = 0; n < recipes.size(); ++n) {
    Values values;
    flatten(to_config(recipes[n]), "", values);
    for (const auto& [key, value] : values)
      keys.try_emplace(key, recipes.size(), "absent").first->second[n] = value;
  }
  std::erase_if(keys, [](const auto& entry) {
    // The ranges follow from the data.
    return entry.first.starts_with("dataset.training_ranges") ||
           std::ranges::count(entry.second, entry.second[0]) == std::ssize(entry.second);
  });
  return keys;
}

void check_config_changes(const RecipeOptions& before, const RecipeOptions& now,
                          const std::string& source) {
  std::string refused;
  std::string allowed;
  for (const auto& entry : differing_keys({before, now})) {
    const std::string& key = entry.first;
    if (key == "train.epochs" || key == "train.init_from") continue;
    const bool is_fixed =
        std::ranges::any_of(kFixedForARun, [&](const char* name) { return key.starts_with(name); });
    (is_fixed ? refused : allowed) +=
        fmt::format("\n  {} was {} and is now {}", key, entry.second[0], entry.second[1]);
  }
  if (!refused.empty()) {
    throw InputError(
        "cannot continue from {}: these keys cannot change during a run:{}\n"
        "  undo the change or start a new run; --init_from takes the weights that fit",
        source, refused);
  }
  if (!allowed.empty()) log_warning("the config differs from that of {}{}", source, allowed);
}

}  // namespace voxwarp
