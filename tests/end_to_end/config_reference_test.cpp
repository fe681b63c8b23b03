// Keeps docs/config.md and docs/data.md in step with the keys that the code reads.
#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "core/error.h"
#include "engine/config/yaml.h"
#include "engine/optimisation/optimising_registrar.h"
#include "engine/training/recipe.h"
#include "models/backbones/backbone.h"
#include "models/losses/loss.h"
#include "models/methods/method.h"
#include "tests/support/files.h"

namespace voxwarp::test {
namespace {

using Words = std::set<std::string>;

void collect_keys(const Setting& setting, Words& keys) {
  keys.insert(setting.known_keys.begin(), setting.known_keys.end());
  for (const Setting& child : setting.children) collect_keys(child, keys);
}

struct Vocabulary {
  Words keys;
  /// Of the components in the tables.
  Words names;

  /// Reads a config that differs from the plainest one by `change`.
  void read(const std::string& change, std::string_view name = {}) {
    Setting config = parse_yaml(
        "dataset: {type: unpaired, image_shape: [8, 8, 8], train: {dir: a}, valid: {dir: b}}\n"
        "train: {backbone: {name: pyramid}, preprocess: {batch_size: 1}, epochs: 1}",
        "");
    config.merge(parse_yaml(change, ""));
    collect_keys(read_recipe_without_data(config).config, keys);
    if (!name.empty()) names.emplace(name);
  }
};

Vocabulary vocabulary_of_the_code() {
  Vocabulary code;
  const auto read_named = [&](std::string_view section, std::string_view name) {
    code.read(fmt::format("train: {{{}: {{name: {}}}}}", section, name), name);
  };
  for (const BackboneEntry& entry : backbones()) read_named("backbone", entry.name);
  for (const UpdateRuleEntry& entry : update_rules()) read_named("optimizer", entry.name);
  read_named("schedule", "cosine");
  for (const Method& method : methods()) code.names.emplace(method.name);
  for (const LossKind& kind : loss_kinds()) {
    for (const LossEntry& entry : kind.entries()) {
      code.read(fmt::format("train: {{loss: {{{}: {{name: {}}}}}}}", kind.name, entry.name),
                entry.name);
    }
  }
  code.read(
      "train: {preprocess: {data_augmentation: [{name: affine}, {name: ddf}, "
      "{name: gamma}, {name: flip, axes: 0}]}}");
  code.read("dataset: {type: grouped, fit: crop_to_mask, intensity: {name: percentiles}}");
  code.read("dataset: {atlas: {image: a}}");
  Setting pairwise = Setting::map();
  optimisation_method(pairwise);
  collect_keys(pairwise, code.keys);
  return code;
}

/// Each word between backticks, and each part of one that has dots.
Words quoted_words(const std::string& text) {
  Words words;
  std::istringstream stream(text);
  for (std::string plain, quoted;
       std::getline(stream, plain, '`') && std::getline(stream, quoted, '`');) {
    std::istringstream parts(quoted);
    for (std::string part; std::getline(parts, part, '.');) words.insert(part);
  }
  return words;
}

std::string page(const std::string& name) { return read_file(source_folder() / "docs" / name); }

TEST(ConfigReference, NamesEveryKeyAndComponent) {
  const Words documented = quoted_words(page("config.md") + page("data.md"));
  const Vocabulary code = vocabulary_of_the_code();
  EXPECT_GT(code.keys.size(), 100);
  for (const Words& words : {code.keys, code.names}) {
    for (const std::string& word : words) EXPECT_TRUE(documented.contains(word)) << word;
  }
}

TEST(ConfigReference, ListsNoKeyThatNothingReads) {
  Words keys = vocabulary_of_the_code().keys;
  keys.insert({"moving_image_shape", "fixed_image_shape"});
  std::istringstream lines(page("config.md") + page("data.md"));
  bool in_table_of_keys = false;
  int listed = 0;
  for (std::string line; std::getline(lines, line);) {
    in_table_of_keys = line.starts_with("| key |") || (in_table_of_keys && line.starts_with('|'));
    if (!in_table_of_keys) continue;
    for (const std::string& key : quoted_words(line.substr(0, line.find('|', 1)))) {
      EXPECT_TRUE(keys.contains(key)) << key;
      ++listed;
    }
  }
  EXPECT_GT(listed, 90);
}

}  // namespace
}  // namespace voxwarp::test
