#include <gtest/gtest.h>

#include <cstdlib>

#include "app/common_flags.h"
#include "core/random.h"
#include "engine/config/yaml.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

std::string flow(std::string_view yaml) { return to_string(parse_yaml(yaml, "a.yaml")); }

auto parsing(std::string yaml) {
  return [text = std::move(yaml)] { parse_yaml(text, "a.yaml"); };
}

TEST(Yaml, RecordsTheLineOfEachKey) {
  const Setting config = parse_yaml("# note\ntrain:\n\n  epochs:\n    5\n", "a.yaml");
  EXPECT_EQ(config.find("train")->origin, "a.yaml:2");
  EXPECT_EQ(config.find("train")->find("epochs")->origin, "a.yaml:4");
}

TEST(Yaml, ReadsFilesAsWindowsSavesThem) {
  EXPECT_EQ(flow("\xEF\xBB\xBF"
                 "a: 1\r\nb:\r\n  - x\r\n  - \"y\"\r\nc:\r\n"),
            "{a: 1, b: [x, y], c: null}");
  EXPECT_EQ(flow(std::string("\xFF\xFE"
                             "a\0:\0 \0"
                             "1\0",
                             10)),
            "{a: 1}");
}

TEST(Yaml, ExpandsAliasesAndMergeKeys) {
  EXPECT_EQ(flow("a: &s {x: 1, y: 2}\nb: {<<: *s, y: 3}\nc: *s\n---\n"),
            "{a: {x: 1, y: 2}, b: {y: 3, x: 1}, c: {x: 1, y: 2}}");
}

TEST(Yaml, NamesWhatIsWrong) {
  EXPECT_TRUE(
      fails_with(parsing("a:\n  b: 1\n  b: 2\n"), {"a.yaml:3", "b is given twice", "a.yaml:2"}));
  EXPECT_TRUE(fails_with(parsing("a:\n\tb: 1\n"), {"a.yaml:2", "tabs"}));
  EXPECT_TRUE(fails_with(parsing("a: [1, 2\nb: 3\n"), {"a.yaml:", "not valid YAML"}));
  EXPECT_TRUE(fails_with(parsing("a: 1\n---\nb: 2\n"), {"a.yaml:3", "one document"}));
  EXPECT_TRUE(fails_with(parsing("[1]: 2\n"), {"expected a key"}));
  EXPECT_TRUE(fails_with(parsing("a: &a [*a]\n"), {"alias"}));
  EXPECT_TRUE(fails_with(parsing(",\n"), {"a.yaml"}));
}

TEST(Yaml, HasLimits) {
  std::string doubling = "a0: &a0 [x, x]\n";
  for (int n = 1; n < 30; ++n) doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", n, n - 1);
  EXPECT_TRUE(fails_with(parsing(doubling), {"aliases expanded"}));
  EXPECT_TRUE(fails_with(parsing(std::string(5000, '[')), {"32 levels"}));
  EXPECT_TRUE(fails_with(parsing(std::string(kMaxYamlBytes + 1, ' ')), {"too large"}));
  EXPECT_TRUE(fails_with(parsing("? " + std::string(2000, 'k')), {"a key of over 200"}));
}

TEST(Yaml, WritesTypesThatYaml11ReadersSee) {
  const Setting config = parse_yaml(
      "a: {rate: 1e-5, plain: 1.0e-05, id: 007, day: 2024-01-01, dir: '', word: 'null', none: ~}\n"
      "b: [{name: x, scales: [0, 1]}, {}]\nc: []\n",
      "a.yaml");
  EXPECT_EQ(to_yaml(config), R"(a:
  rate: !!float 1e-5
  plain: 1.0e-05
  id: "007"
  day: "2024-01-01"
  dir: ""
  word: "null"
  none: null
b:
  - name: x
    scales: [0, 1]
  - {}
c: []
)");
}

TEST(Yaml, StoresTextThatWouldPassForASlipOrForMarkup) {
  for (const char* text : {"scans\u00a0", "\u3000scans", "\ufeffscans", "scans\r"}) {
    Setting config = Setting::map();
    config.set(text, Setting::scalar(text));
    EXPECT_NO_THROW(refuse_false_spaces(to_yaml(config), "written"));
    EXPECT_EQ(to_string(parse_yaml(to_yaml(config), "written")), to_string(config));
  }
  // As version 0.1.0 stored it.
  EXPECT_EQ(parse_yaml("dir: scans\u00a0\n", "stored").find("dir")->text, "scans\u00a0");
}

TEST(Yaml, KeepsThePathsOfOtherEncodings) {
  const Setting config = parse_yaml("dir: [2024_M\xfcller, /data/M\xfcller]", "a.yaml");
  EXPECT_EQ(to_yaml(config), "dir: [2024_M\xfcller, /data/M\xfcller]\n");
}

Setting random_setting(RandomStream& random, int depth) {
  const auto text = [&] {
    const std::vector<std::string> pieces = {"a",    "1",  "e",  "-", ".", ": ", " #", "\"",
                                             "'",    "\\", "\n", " ", "~", "é",  "[",  ",",
                                             "null", "\t", "&",  "*", "!", "+"};
    std::string result;
    for (auto n = random.below(4); n > 0; --n) result += pieces[random.below(22)];
    return result;
  };
  const auto kind = random.below(depth > 0 ? 5 : 3);
  if (kind == 0) return {};
  if (kind < 3) return Setting::scalar(text());
  Setting parent = kind == 3 ? Setting::list() : Setting::map();
  for (auto n = random.below(5); n > 0; --n) {
    Setting child = random_setting(random, depth - 1);
    kind == 3 ? parent.children.emplace_back(std::move(child))
              : parent.set(text(), std::move(child));
  }
  return parent;
}

bool same_tree(const Setting& a, const Setting& b) {
  return a.kind == b.kind && a.key == b.key && a.text == b.text &&
         std::equal(a.children.begin(), a.children.end(), b.children.begin(), b.children.end(),
                    same_tree);
}

TEST(Yaml, AnyTreeSurvivesWritingAndReading) {
  RandomStream random({1});
  for (int trial = 0; trial < 1000; ++trial) {
    const Setting tree = random_setting(random, 4);
    ASSERT_TRUE(same_tree(parse_yaml(to_yaml(tree), "a.yaml"), tree)) << to_yaml(tree);
  }
}

class ConfigFiles : public testing::Test {
 protected:
  Setting load(const std::vector<std::string>& texts, const std::vector<std::string>& sets = {}) {
    std::vector<std::string> files;
    for (const std::string& text : texts) {
      files.push_back(folder_ / fmt::format("{}.yaml", files.size()));
      write_file(files.back(), text);
    }
    return load_config(files, sets);
  }
  std::string loaded(const std::vector<std::string>& texts,
                     const std::vector<std::string>& sets = {}) {
    return to_string(load(texts, sets));
  }

  TemporaryFolder folder_;
  CapturedLog log_;
};

TEST_F(ConfigFiles, MapsMergeAndListsReplace) {
  EXPECT_EQ(loaded({"a: {x: 1, y: [1, 2]}\nb: {z: 1}", "a: {y: [3]}\nb:"}),
            "{a: {x: 1, y: [3]}, b: null}");
}

TEST_F(ConfigFiles, AssignmentsComeLast) {
  EXPECT_EQ(loaded({"a: [{w: 1}, {w: 2}]\nb: {x: 1}\nc: 1"},
                   {"a[1].w=5", "b.shape=[8, 9]", "d.e=scans #2/a: b=c", "c="}),
            "{a: [{w: 1}, {w: 5}], b: {x: 1, shape: [8, 9]}, c: null, d: {e: scans #2/a: b=c}}");
  EXPECT_EQ(loaded({"a: {w: 1}"}, {"a[0].w=5"}), "{a: {w: 5}}");
  EXPECT_EQ(load({"a: 1"}, {"a=2"}).find("a")->origin, "--set");
}

TEST_F(ConfigFiles, BadAssignmentsAreRefused) {
  const auto setting = [&](const char* text) {
    return [this, text] { load({"a: [{w: 1}]\nb: 1"}, {text}); };
  };
  EXPECT_TRUE(fails_with(setting("b"), {"KEY=VALUE"}));
  EXPECT_TRUE(fails_with(setting("a.w=1"), {"a is a list", "a[0].w"}));
  EXPECT_TRUE(fails_with(setting("a[1].w=1"), {"no a[1]"}));
  EXPECT_TRUE(fails_with(setting("b.c=1"), {"has no keys"}));
  EXPECT_TRUE(fails_with(setting("c..d=1"), {"empty"}));
}

TEST_F(ConfigFiles, ExpandsTheHomeFolder) {
  setenv("HOME", "/home/someone", 1);
  EXPECT_EQ(loaded({"a: [~/x, y/~]"}), "{a: [/home/someone/x, y/~]}");
}

TEST_F(ConfigFiles, NamesAFileThatIsNoConfig) {
  EXPECT_TRUE(fails_with([] { load_config({"absent.yaml"}); }, {"absent.yaml", "shipped"}));
  EXPECT_TRUE(fails_with([&] { load_config({folder_.path()}); }, {"Is a directory"}));
  EXPECT_TRUE(fails_with([&] { load({""}); }, {"0.yaml", "nothing"}));
}

constexpr const char* kOlderLayout = R"(
dataset: {dir: {train: a, test: [b, c]}, format: h5, labeled: true}
train:
  model: {method: ddf, backbone: global, global: {extract_levels: [0, 3]}, unet: {depth: 2}}
  loss:
    dissimilarity:
      image: {name: lncc, weight: 2, lncc: {kernel_size: 5}}
      label:
        name: multi_scale
        neg_weight: 0.5
        multi_scale: {loss_type: dice_generalized, loss_scales: [0, 1]}
        single_scale: {loss_type: cross-entropy}
    regularization: {energy_type: gradient-l1}
  optimizer: {name: rms, rms: {learning_rate: 0.1}, adam: {learning_rate: 0.2}}
)";

TEST_F(ConfigFiles, TranslatesTheOlderLayout) {
  EXPECT_EQ(
      loaded({kOlderLayout}),
      "{dataset: {train: {dir: a, format: h5, labeled: true}, test: {dir: [b, c], format: h5, "
      "labeled: true}}, train: {loss: {regularization: {name: gradient, l1: true}, image: "
      "{name: lncc, weight: 2, kernel_size: 5}, label: {name: dice, scales: [0, 1], "
      "background_weight: 0.5}}, optimizer: {name: RMSprop, learning_rate: 0.1}, method: ddf, "
      "backbone: {name: global, depth: 3}}}");
  EXPECT_TRUE(mentions(log_.text(), {"unet are not used", "single_scale", "adam"}));
  EXPECT_EQ(loaded({"train: {loss: {label: {name: single_scale, single_scale: {loss_type: "
                    "mean-squared}}}}"}),
            "{train: {loss: {label: {name: ssd}}}}");
}

TEST_F(ConfigFiles, TheLaterFileWinsInEitherLayout) {
  const Setting config = load({kOlderLayout, "train: {method: dvf}", "dataset: {labeled: false}"},
                              {"train.optimizer.rms.learning_rate=7"});
  EXPECT_TRUE(
      mentions(to_string(config), {"method: dvf", "h5, labeled: false}}", "learning_rate: 7"}));
}

}  // namespace
}  // namespace voxwarp::test
