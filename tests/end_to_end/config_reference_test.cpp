// Keeps docs/config.md and docs/data.md in step with the keys that the code reads.
#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <sstream>

#include "core/error.h"
#include "core/text.h"
#include "engine/config/yaml.h"
#include "engine/optimisation/register_options.h"
#include "engine/training/recipe.h"
#include "models/losses/loss.h"
#include "tests/support/files.h"

namespace voxwarp::test {
namespace {

using Words = std::set<std::string>;

/// Adds the keys that `map`, a part of `config`, and the maps inside it take. The error for an
/// unknown key lists them.
void collect_keys(const std::function<void(const Setting&)>& read, const Setting& config,
                  Setting& map, Words& keys) {
  for (Setting& child : map.children) collect_keys(read, config, child, keys);
  if (map.kind != Setting::Kind::map) return;
  map.set("?", {});
  try {
    read(config);
    ADD_FAILURE() << "an unknown key is accepted in " << to_string(config);
  } catch (const InputError& error) {
    const std::string message = error.what();
    for (const std::string& key : split_at_commas(message.substr(message.find(" takes ") + 7)))
      keys.insert(key);
  }
  map.erase("?");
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
    config = to_config(read_recipe(config));
    collect_keys([](const Setting& own) { read_recipe(own); }, config, config, keys);
    if (!name.empty()) names.emplace(name);
  }
};

Vocabulary vocabulary_of_the_code() {
  Vocabulary code;
  const auto read_named = [&](std::string_view section, std::string_view name) {
    code.read(fmt::format("train: {{{}: {{name: {}}}}}", section, name), name);
  };
  for (const auto& entry : alternatives_of(BackboneOptions{}))
    read_named("backbone", name_of(entry));
  for (const auto& entry : alternatives_of(UpdateRule{})) read_named("optimizer", name_of(entry));
  read_named("schedule", "cosine");
  for (const Method& method : kMethods) code.names.emplace(method.name);
  const Losses none;
  for_each_kind(none, [&]<class Variant>(const LossKind& kind, const std::vector<Variant>&) {
    for (const Variant& entry : alternatives_of(Variant{})) {
      code.read(fmt::format("train: {{loss: {{{}: {{name: {}}}}}}}", kind.name, name_of(entry)),
                name_of(entry));
    }
  });
  code.read(
      "train: {preprocess: {data_augmentation: [{name: affine}, {name: ddf}, "
      "{name: gamma}, {name: flip, axes: 0}, {name: tissue}, {name: contrast}, {name: blur}, "
      "{name: bias}, {name: noise}]}}");
  for (const auto& entry : alternatives_of(AugmentationStep{})) code.names.emplace(name_of(entry));
  code.read("train: {refine: {steps: 1}}");
  code.read(
      "train: {loss: {segmentation: {name: sampled}}, segmenter: {detail: {zoom: [2, 2, 2]}}}");
  code.read("dataset: {type: grouped, fit: crop_to_mask, intensity: {name: percentiles, low: 1}}");
  code.read("dataset: {atlas: {image: a, label: b}}");
  Setting pairwise = parse_yaml("register: {loss: {}}", "");
  collect_keys(from_config<RegisterOptions>, pairwise, pairwise, code.keys);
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
