// voxwarp check and voxwarp init.
#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "core/random.h"
#include "data/geometry/grid.h"
#include "data/io/volume_file.h"
#include "engine/config/yaml.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

const Grid kGrid{{20, 17, 9}, kRasToLps* Affine{Matrix3::diagonal({1, 1, 2.5}), {}}};

class Inspection : public Training {
 protected:
  void write_image(const std::string& name, const Grid& grid = kGrid, double low = 0) {
    RandomStream random({.sample = images_++});
    Image image = Image::filled(grid);
    for (float& value : image.values) value = static_cast<float>(random.uniform(low, 380));
    write_volume(folder / name, image);
  }

  void write_label(const std::string& name, const std::vector<int>& ids, const Grid& grid = kGrid) {
    Image label = Image::filled(grid);
    for (int n = 0; n < std::ssize(ids); ++n) label.at(4 + n, 4, 4) = static_cast<float>(ids[n]);
    write_volume(folder / name, label, VolumeKind::label);
  }

  ProcessResult check(const Arguments& assignments = {"train.epochs=1"},
                      const std::string& config = "tiny.yaml") const {
    return run(
        Arguments{"voxwarp", "check", "--config", config, "--gpu", "", "--set"} + assignments,
        here());
  }

  /// Writes init.yaml, which must pass the check.
  Setting init(const Arguments& arguments) const {
    const ProcessResult result = run(Arguments{"voxwarp", "init"} + arguments, here());
    EXPECT_TRUE(exits_with(result, 0));
    write_file(folder / "init.yaml", result.out);
    const ProcessResult checked = check({"train.seed=0"}, "init.yaml");
    EXPECT_TRUE(mentions(checked.out, {"0 errors"}));
    return parse_yaml(result.out, "init.yaml");
  }

 private:
  int images_ = 0;
};

std::string value_at(const Setting& config, std::initializer_list<std::string_view> keys) {
  const Setting* at = &config;
  for (const std::string_view key : keys) at = at != nullptr ? at->find(key) : nullptr;
  return at != nullptr ? to_string(*at) : "absent";
}

TEST_F(Inspection, SoundDataIsDescribedWithNoComplaint) {
  const ProcessResult result = check();
  EXPECT_TRUE(exits_with(result, 0));
  EXPECT_TRUE(mentions(result.out, {"dataset.train: 24 scans, 12 pairs", "32 x 32 x 32",
                                    "ids 1, 2, 3, 4", "peak memory", "0 errors and 0 warnings"}));
  EXPECT_FALSE(exists(folder / "logs"));
}

TEST_F(Inspection, EveryProblemIsListedAtOnce) {
  for (const std::string name : {"a", "b", "c"}) write_image("train/images/" + name + ".nii");
  write_image("train/images/coarse.nii", resized(kGrid, {10, 8, 5}));
  write_image("train/images/turned.nii", reoriented(kGrid, *parse_orientation("LPI")));
  write_file(folder / "train/images/broken.nii", "not a volume");
  write_label("train/labels/a.nii", {1, 2});
  write_label("train/labels/b.nii", {1}, resized(kGrid, {40, 34, 18}));
  write_image("test/images/new.nii");
  write_label("test/labels/new.nii", {1, 2, 9});
  fs::copy_file(folder / "train/images/c.nii", folder / "test/images/renamed.nii");
  const ProcessResult result = check({"dataset.train.dir=train", "dataset.valid.dir=missing",
                                      "dataset.test.dir=test", "train.epohcs=2"});
  EXPECT_TRUE(exits_with(result, 2));
  EXPECT_TRUE(mentions(
      result.out,
      {"unknown key train.epohcs", "broken.nii", "missing, which is not a folder", "3 errors",
       "LPI (1), RAS (4)", "spacing far from the usual 1.357 mm\n  train/images/coarse.nii\n",
       "lack ids in use\n  train/images/b.nii (2)", "another grid", "test/images/new.nii (9)",
       "also in dataset.train", "renamed.nii (as train/images/c.nii)"}));
}

TEST_F(Inspection, CentresThirtyMillimetresApartAreReported) {
  write_image("fixed.nii");
  write_image("moving.nii", {kGrid.extent, Affine::translation({0, 18, 24}) * kGrid.voxel_to_lps});
  write_file(folder / "pairs.csv", "fixed,moving\nfixed.nii,moving.nii\n");
  const Arguments pair = {"dataset.train={pairs: pairs.csv}", "dataset.train.labeled=false",
                          "dataset.valid.dir=''", "dataset.fit=crop_or_pad"};
  EXPECT_TRUE(mentions(check(pair).out, {"centres up to 30 mm apart", "up to 0 mm once placed"}));
  EXPECT_TRUE(mentions(check(pair + Arguments{"dataset.align=header"}).out,
                       {"warning", "start far apart", "fixed.nii (30 mm)"}));
}

TEST_F(Inspection, PeakMemoryIsEstimatedWithinFifteenPercent) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer adds memory of its own";
#endif
  const Arguments large = {"dataset.image_shape=[96, 100, 92]", "train.epochs=1",
                           "dataset.train.dir=builtin:unpaired/test",
                           "train.preprocess.batch_size=2"};
  const ProcessResult trained = train("large", Arguments{"--set"} + large);
  ASSERT_TRUE(exits_with(trained, 0));
  const std::string report = check(large).out;
  const double estimate_mb = std::stod(report.substr(report.find("about ") + 6));
  EXPECT_NEAR(estimate_mb / trained.peak_mb, 1, 0.15);
}

TEST_F(Inspection, InitChoosesGridSpacingAndWindowFromTheData) {
  for (int n = 0; n < 12; ++n) {
    const Grid grid{{40 + n % 2 * 3, 34, 9}, kGrid.voxel_to_lps};
    write_image(fmt::format("Ann's CT/imagesTr/case_{}_0000.nii", n), grid, -1024);
  }
  const Setting config = init({"Ann's CT"});
  EXPECT_EQ(value_at(config, {"dataset", "image_shape"}), "[44, 36, 12]");
  EXPECT_EQ(value_at(config, {"dataset", "spacing"}), "[1.0, 1.0, 2.5]");
  EXPECT_EQ(value_at(config, {"dataset", "intensity"}),
            "{name: window, low: -1000.0, high: 400.0}");
  EXPECT_EQ(value_at(config, {"dataset", "valid", "fraction"}), "0.15");
  EXPECT_EQ(value_at(config, {"train", "loss", "label"}), "absent");

  const Setting small = init({"Ann's CT", "--max_voxels", "6000"});
  EXPECT_EQ(value_at(small, {"dataset", "image_shape"}), "[24, 20, 12]");
  EXPECT_EQ(value_at(small, {"dataset", "spacing"}), "[1.8, 1.8, 2.5]");
}

TEST_F(Inspection, InitRecognisesTypesSplitsAndModalities) {
  EXPECT_EQ(value_at(init({"builtin:grouped/train"}), {"dataset", "type"}), "grouped");
  EXPECT_EQ(value_at(init({"builtin:paired/valid"}), {"train", "loss", "landmark", "name"}), "ssd");
  for (const std::string split : {"study/Train", "study/val"}) {
    write_image(split + "/fixed_images/a.nii", kGrid, -1024);
    write_image(split + "/moving_images/a.nii");
  }
  const Setting config = init({"study"});
  EXPECT_EQ(value_at(config, {"dataset", "type"}), "paired");
  EXPECT_TRUE(mentions(value_at(config, {"dataset", "valid", "dir"}), {"study/val"}));
  EXPECT_EQ(value_at(config, {"train", "loss", "image", "name"}), "mind");
  EXPECT_TRUE(exits_with(run({"voxwarp", "init", "nowhere"}, here()), 2, {"nowhere"}));
}

TEST_F(Inspection, InitNoticesPairsOfTwoContrasts) {
  write_image("scans/fixed_images/a.nii");
  write_image("scans/moving_images/a.nii");
  EXPECT_EQ(value_at(init({"scans"}), {"train", "loss", "image", "name"}), "lncc");
  Image other = read_image(folder / "scans/moving_images/a.nii");
  for (float& value : other.values) value *= value;
  write_volume(folder / "scans/moving_images/a.nii", other);
  EXPECT_EQ(value_at(init({"scans"}), {"train", "refine", "loss", "image", "name"}), "mind");
}

TEST_F(Inspection, InitLeavesOutLabelsOrContrastOnRequest) {
  const Setting plain = init({"builtin:paired/test"});
  EXPECT_EQ(value_at(plain, {"dataset", "align"}), "header");
  EXPECT_EQ(value_at(plain, {"train", "loss", "segmentation", "name"}), "sampled");
  const Setting changed = init({"builtin:paired/test", "--no_labels", "--any_contrast"});
  EXPECT_EQ(value_at(changed, {"dataset", "train", "labeled"}), "false");
  EXPECT_EQ(value_at(changed, {"train", "loss", "label"}), "absent");
  EXPECT_EQ(value_at(changed, {"train", "refine", "match_contrast"}), "true");
  EXPECT_TRUE(mentions(value_at(changed, {"train", "preprocess"}), {"contrast"}));
  for (const char* minutes : {"0", "0.0001"}) {
    EXPECT_TRUE(exits_with(
        run({"voxwarp", "init", "builtin:paired/test", "--minutes", minutes, "--gpu", ""}, here()),
        2, {"--minutes"}));
  }
}

TEST_F(Inspection, InitsRecipeChangesSmoothlyWithTheNumberOfScans) {
  const auto write_scans = [&](int from, int to) {
    for (int n = from; n < to; ++n) {
      write_image(fmt::format("scans/images/{}.nii", n));
      Image label = Image::filled(kGrid);
      for (int k = 2; k < 6; ++k)
        for (int j = 0; j < 5; ++j)
          for (int i = 7; i < 13; ++i) label.at(i, 3 + n % 7 + j, k) = 1;
      write_volume(folder / fmt::format("scans/labels/{}.nii", n), label, VolumeKind::label);
    }
  };
  std::vector<double> weights;
  for (int had = 0; const int scans : {6, 20, 110, 125}) {
    write_scans(std::exchange(had, scans), scans);
    const Setting config = init({"scans"});
    EXPECT_EQ(value_at(config, {"dataset", "valid", "fraction"}), "0.15");
    EXPECT_EQ(value_at(config, {"train", "loss", "label"}), "{name: dice}");
    weights.push_back(std::stod(value_at(config, {"train", "loss", "image", "weight"})));
  }
  EXPECT_TRUE(std::ranges::is_sorted(weights, std::greater()));
  EXPECT_NEAR(weights[3] / weights[2], 1, 0.1);
  EXPECT_LT(weights[3], weights[0] / 3);
}

TEST_F(Inspection, TheConfigFromInitRaisesDice) {
  init({"builtin:unpaired/train", "--max_voxels", "4096", "--minutes", "0.5", "--gpu", ""});
  EXPECT_TRUE(mentions(check({"train.seed=0"}, "init.yaml").out, {"0 errors and 0 warnings"}));
  // The number of steps that fit in that time is the machine's own.
  ASSERT_TRUE(exits_with(run({"train", "-c", "init.yaml", "--gpu", "", "-l", "init", "--set",
                              "train.epochs=2", "train.steps_per_epoch=100"},
                             here()),
                         0));
  const Table rows = read_table(run_folder("init") / "comparison.csv");
  ASSERT_EQ(rows.at(3).at("method"), "network");
  EXPECT_GT(std::stod(rows.at(3).at("dice")), std::stod(rows.at(0).at("dice")) + 0.1);
  EXPECT_GT(std::stod(rows.at(3).at("dice")), std::stod(rows.at(1).at("dice")));
}

}  // namespace
}  // namespace voxwarp::test
