// From a config to a recipe, and back.
#include "engine/training/recipe.h"

#include <gtest/gtest.h>

#include "core/random.h"
#include "engine/config/yaml.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

Setting config_with(const std::string& change) {
  Setting config = parse_yaml(
      "dataset: {type: unpaired, image_shape: [8, 9, 7]}\n"
      "train: {backbone: {name: pyramid}, preprocess: {batch_size: 2}, epochs: 6}",
      "base.yaml");
  config.merge(parse_yaml(change, "study.yaml"));
  return config;
}

/// Whether `whole` has every value of `part`, in the same place.
bool holds(const Setting& whole, const Setting& part) {
  if (whole.kind != part.kind || whole.text != part.text) return false;
  const bool is_map = part.kind == Setting::Kind::map;
  if (!is_map && whole.children.size() != part.children.size()) return false;
  for (std::size_t n = 0; n < part.children.size(); ++n) {
    const Setting* own = is_map ? whole.find(part.children[n].key) : &whole.children[n];
    if (own == nullptr || !holds(*own, part.children[n])) return false;
  }
  return true;
}

TEST(Recipe, AnyMixOfOptionsSurvivesReadingAndWriting) {
  // The alternatives in each row exclude one another. No value is a default.
  const std::vector<std::vector<std::string>> rows = {
      {"dataset: {type: grouped, intra_group_prob: 0.5, intra_group_option: backward}",
       "dataset: {atlas: a.nii}", "dataset: {atlas: {image: a, label: b, mask: c, points: d}}"},
      {"dataset: {fit: crop_or_pad, spacing: [1.0, 2.5, 0.75], align: mass, orientation: PIL}",
       "dataset: {fit: crop_to_mask, mask_margin: 2.0, orientation: as_stored}"},
      {"dataset: {intensity: percentiles, labels: masks}",
       "dataset: {intensity: {name: percentiles, low: 2.0, high: 90.0}, labels: [3, 17]}",
       "dataset: {intensity: {name: window, low: -5.0, high: 7.0}, points_space: voxel1}"},
      {"dataset: {train: {dir: [a, b], format: h5}, valid: {fraction: 0.25}, cache_mb: 0}",
       "dataset: {train: {dir: a, labeled: false}, test: {pairs: p.csv}, training_ranges: "
       "{voxel_mm: [0.7, 1.23], size_mm: [101.0, 250.0], contrast: [0.0, 4100.0]}}"},
      {"train: {backbone: {channels: [4, 6], steps: 3, control_points: [2, 3, 4]}, loss: "
       "{segmentation: {name: dice, weight: 0.5}}}",
       "train: {method: conditional, backbone: {name: unet, extract_levels: [2, 0], depth: 2, "
       "decode_num_channels: [3, 5, 7], encode_kernel_sizes: [5], concat_skip: true}}",
       "train: {method: dvf, backbone: {name: voxelmorph, encoder: [4], decoder: [5, 6]}}"},
      {"train: {loss: {image: [{name: lncc, kernel_type: gaussian}, {name: gmi, num_bins: 9}]}}",
       "train: {loss: {label: {name: jaccard, scales: [0.0, 2.0], kernel: cauchy, binary: true}}}"},
      {"train: {optimizer: {name: AdamW, weight_decay: 0.5, amsgrad: true}, update_freq: 7}",
       "train: {optimizer: {name: RMSprop, rho: 0.5}, schedule: {name: cosine, epochs: 9}}"},
      {"train: {preprocess: {data_augmentation: [], num_parallel_calls: 0}, precision: tf32}",
       "train: {preprocess: {data_augmentation: [{name: flip, axes: [0, 2]}, {name: ddf, "
       "low_res_size: [2, 3, 4], shared: true}]}, best_by: loss, seed: 5, update_freq: batch}"}};
  RandomStream random({1});
  for (int trial = 0; trial < 100; ++trial) {
    Setting config = config_with("{}");
    for (const auto& row : rows) {
      if (const auto n = random.below(std::ssize(row) + 1); n < std::ssize(row))
        config.merge(parse_yaml(row[n], ""));
    }
    const Setting written = to_config(read_recipe(config));
    ASSERT_TRUE(holds(written, config)) << to_string(config) << "\n" << to_string(written);
    ASSERT_EQ(to_string(to_config(read_recipe(written))), to_string(written));
  }
}

TEST(Recipe, OneMadeInCodeEqualsOneThatIsRead) {
  const RecipeOptions made{.dataset = {.preprocessing = {.fixed_shape = {8, 9, 7}}},
                           .losses = {.image = {loss::Lncc{.kernel_size = 5}}},
                           .train = {.epochs = 6,
                                     .batch_size = 2,
                                     .update_rule = Sgd{.momentum = 0.5},
                                     .schedule = {.decay = Schedule::Decay::cosine}}};
  const RecipeOptions read = read_recipe(config_with(
      "train: {loss: {image: {name: lncc, kernel_size: 5}}, optimizer: {name: SGD, momentum: 0.5}, "
      "schedule: {name: cosine, epochs: 6}}"));
  EXPECT_EQ(to_string(to_config(made)), to_string(to_config(read)));
  EXPECT_EQ(resolved(made).data.moving_extent, (Extent{8, 9, 7}));
  EXPECT_TRUE(fails_with([] { resolved(RecipeOptions{.train = {.accumulate = 3}}); },
                         {"train.accumulate is 3"}));
}

TEST(Recipe, AnErrorGivesTheLineTheKeyAndWhatWasMeant) {
  const auto reading = [](const char* change) {
    return [change] { read_recipe(config_with(change)); };
  };
  EXPECT_TRUE(
      fails_with(reading("train:\n  loss:\n    image: [{name: ssd}, {name: lncc, kernal_size: 3}]"),
                 {"study.yaml:3: unknown key train.loss.image[1].kernal_size",
                  "did you mean kernel_size? lncc takes name, weight, kernel_size"}));
  EXPECT_TRUE(fails_with(reading("\ntrain: {epochs: 1.5}"),
                         {"study.yaml:2: train.epochs is 1.5", "whole number"}));
  EXPECT_TRUE(fails_with(reading("train: {loss: {image: {nme: ssd}}}"),
                         {"train.loss.image.nme", "That key is required"}));
  EXPECT_TRUE(fails_with(reading("train: {backbone: null}"),
                         {"required key train.backbone.name is missing"}));
  EXPECT_TRUE(fails_with(reading("train: {schedule: cosine}"),
                         {"train.schedule is cosine", "keys and values"}));
}

TEST(Recipe, AnotherSpellingIsNoChange) {
  const CapturedLog log;
  check_config_changes(
      read_recipe(config_with(
          "{dataset: {intensity: {name: percentiles}, labels: [2, 1]}, train: "
          "{backbone: {full_resolution: yes, control_points: False}, clip_norm: 1e0}}")),
      read_recipe(config_with("{dataset: {intensity: percentiles, labels: [1, 2]}, train: "
                              "{backbone: {full_resolution: true}, clip_norm: 1}}")),
      "the run");
  EXPECT_EQ(log.text(), "");
}

}  // namespace
}  // namespace voxwarp::test
