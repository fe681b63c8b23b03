#include <cmath>
#include <set>

#include "data/io/volume_file.h"
#include "engine/checkpoint/checkpoint.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"
#include "tests/support/numbers.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

std::vector<float> weights_in(const fs::path& checkpoint) {
  std::vector<float> weights;
  for (const auto& [name, array] : read_checkpoint(checkpoint).model) {
    weights.insert(weights.end(), array.values.begin(), array.values.end());
  }
  return weights;
}

/// Four scans in `folder`/images: noise, or all one value.
void write_scans(const fs::path& folder, double contrast) {
  constexpr Extent kExtent{9, 8, 7};
  for (int n = 0; n < 4; ++n) {
    write_volume(folder / "images" / fmt::format("scan{}.nii.gz", n),
                 {{kExtent, {}}, 1, noise({1, kExtent, 1}, n, 0, contrast).values});
  }
}

const Arguments kOwnScans = {"--set", "dataset.train={dir: scans, labeled: false}",
                             "dataset.valid.dir=''"};

TEST_F(Training, TheShippedConfigRunsFromAnyFolderAndDiceRises) {
  ASSERT_TRUE(exits_with(
      run({"train", "--config", "unpaired_labeled_ddf.yaml", "--gpu", "", "--exp-name", "a"},
          here()),
      0, {"replica 0: CPU", "batch 4 of 4"}));
  const Table rows = metrics("a");
  ASSERT_EQ(rows.size(), 120);
  EXPECT_EQ(rows.back().at("split"), "valid");
  EXPECT_GT(std::stod(rows.back().at("metric/dice_binary")),
            std::stod(rows[1].at("metric/dice_binary")) + 0.05);
  for (const auto& row : rows) {
    const auto figure = [&](const std::string& name) { return std::stod(row.at(name)); };
    EXPECT_NEAR(figure("loss"),
                0.3 * figure("loss/image_lncc") + figure("loss/label_dice_weighted") +
                    figure("loss/regularization_bending_weighted"),
                1e-6);
  }
}

TEST_F(Training, TheResolvedConfigRepeatsTheRunAndAnotherSeedDoesNot) {
  ASSERT_TRUE(exits_with(train("a"), 0));
  EXPECT_TRUE(mentions(read_file(run_folder("a") / "config.yaml"),
                       {"orientation:", "epsilon:", "precision: float32", "best_by:"}));
  EXPECT_TRUE(mentions(read_file(run_folder("a") / "log.txt"), {"epoch 4/4"}));
  ASSERT_TRUE(
      exits_with(run({"train", "-c", "logs/a/config.yaml", "-g", "", "-l", "again"}, here()), 0));
  expect_same_result("again", "a");
  ASSERT_TRUE(exits_with(train("other", {"--seed", "1"}), 0));
  EXPECT_NE(metrics("other"), metrics("a"));
}

TEST_F(Training, KeepsTheCheckpointsThatWereAskedForAndTheBest) {
  ASSERT_TRUE(exits_with(train("a", {"--set", "train.epochs=7", "train.save_period=2",
                                     "train.keep_checkpoints=2", "train.best_by=loss"}),
                         0));
  EXPECT_EQ(names_in(run_folder("a") / "save"),
            (std::set<std::string>{"ckpt-6.safetensors", "ckpt-7.safetensors", "best.safetensors",
                                   "latest.safetensors"}));
  std::map<double, int> epoch_by_loss;
  for (const auto& row : metrics("a")) {
    if (row.at("split") == "valid")
      epoch_by_loss[std::stod(row.at("loss"))] = std::stoi(row.at("epoch"));
  }
  EXPECT_EQ(read_checkpoint(saved("a", "best")).training.position.epochs,
            epoch_by_loss.begin()->second);
}

TEST_F(Training, MicroBatchesGiveTheUpdateOfTheWholeBatch) {
  write_file(folder / "pyramid.yaml", R"(
dataset: {type: unpaired, image_shape: [11, 12, 9], train: {dir: "builtin:unpaired/train", labeled: true}}
train:
  backbone: {name: pyramid, channels: [3, 4]}
  loss: {label: {name: dice}, segmentation: {name: dice}}
  symmetric: true
  optimizer: {name: SGD, learning_rate: 0.1}
  preprocess: {batch_size: 5}
  epochs: 1
)");
  const auto weights_after = [&](const std::string& name, const std::string& change) {
    EXPECT_TRUE(exits_with(
        run({"train", "-c", "pyramid.yaml", "-g", "", "-l", name, "--set", change}, here()), 0));
    return weights_in(saved(name, "latest"));
  };
  const std::vector<float> whole = weights_after("whole", "train.accumulate=1");
  EXPECT_LT(relative_error(weights_after("split", "train.accumulate=3"), whole), 1e-6);
  EXPECT_GT(relative_error(weights_after("still", "train.optimizer.learning_rate=1e-12"), whole),
            1e-3);
}

TEST_F(Training, BadInputIsNamedBeforeAnyTrainingAndLeavesNoFolder) {
  write_scans(folder / "scans", 1);
  write_scans(folder / "broken", 1);
  write_file(folder / "broken/images/scan2.nii.gz", "not a volume");
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"--config", "absent.yaml"}, "absent.yaml"},
      {{"--set", "train.loss.image.kernal_size=5"}, "did you mean kernel_size"},
      {{"--set", "trian.epochs=5"}, "trian"},
      {{"--set", "train.epochs=0"}, "train.epochs"},
      {{"--set", "train.best_by=dice"}, "metric/dice_binary"},
      {{"--set", "train.accumulate=4"}, "micro-batches"},
      {{"--set", "train.loss.image.weight=0", "train.loss.label.weight=0"}, "nothing to learn"},
      {{"--set", "train.method=conditional"}, "dataset.labels"},
      {{"--set", "dataset.train.dir=nowhere"}, "nowhere"},
      {{"--set", "dataset.train.dir=scans"}, "labels"},
      {{"--set", "dataset.train={dir: broken, labeled: false}"}, "scan2.nii.gz"},
      {{"--replicas", "4"}, "batch_size=4"},
      {{"--init_from", "absent"}, "no checkpoint absent"},
      {{"--init_from", "tiny.yaml"}, "tiny.yaml"},
      {{"--max_epochs", "0"}, "--max_epochs"},
  };
  for (const auto& [arguments, cause] : cases) {
    EXPECT_TRUE(exits_with(train("a", arguments), 2, {"error: ", cause}));
    EXPECT_FALSE(exists(run_folder("a"))) << cause;
  }
}

TEST_F(Training, ANewRunIsRefusedAFolderThatHoldsOne) {
  ASSERT_TRUE(exits_with(train("a"), 0));
  const std::string before = read_file(saved("a", "ckpt-4"));
  EXPECT_TRUE(exits_with(train("a", {"--seed", "1"}), 2, {"already holds a run", "--resume"}));
  EXPECT_TRUE(exits_with(train("a", {"--ckpt_path", "logs/a/save/ckpt-2"}), 2, {"already holds"}));
  EXPECT_TRUE(read_file(saved("a", "ckpt-4")) == before);
}

TEST_F(Training, InitFromTakesOnlyTheWeightsAndOnlyIfSomeFit) {
  ASSERT_TRUE(exits_with(train("a"), 0));
  ASSERT_TRUE(exits_with(train("b", {"--init_from", "logs/a", "--max_epochs", "1"}), 0));
  EXPECT_EQ(metrics("b")[0].at("step"), metrics("a")[0].at("step"));
  EXPECT_LT(std::stod(metrics("b")[0].at("loss")), std::stod(metrics("a")[0].at("loss")));
  EXPECT_TRUE(exits_with(
      train("c", {"--init_from", "logs/a", "--set", "train.backbone.num_channel_initial=2"}), 2,
      {"does not fit", "init --from"}));
}

TEST_F(Training, AFieldThatStaysZeroGetsAWarning) {
  write_scans(folder / "scans", 0);
  EXPECT_TRUE(exits_with(train("a", kOwnScans), 0,
                         {"loss/label_dice is not used", "the field is still zero"}));
  EXPECT_FALSE(exists(saved("a", "best")));
}

TEST_F(Training, ALossThatStaysInfiniteStopsTheRunAndNamesThePairs) {
  write_scans(folder / "scans", 1);
  const Arguments overflow = {"train.loss.image.weight=1e39", "train.epochs=20"};
  EXPECT_TRUE(exits_with(train("a", kOwnScans + overflow), 1,
                         {"not finite", "scan0.nii.gz", "5 steps in a row"}));
  const Checkpoint last = read_checkpoint(saved("a", "ckpt-4"));
  EXPECT_EQ(last.training.counters.updates, 0);
  const std::vector<float> weights = weights_in(saved("a", "ckpt-4"));
  EXPECT_TRUE(std::isfinite(dot(weights, weights)));
}

TEST_F(Training, AGridThatCannotFitInMemoryIsRefusedWithTheNeedAndTheLimit) {
  EXPECT_TRUE(exits_with(train("a", {"--set", "dataset.image_shape=[2048, 2048, 2048]",
                                     "train.preprocess.batch_size=1"}),
                         1, {"a step needs about", "may use", "lower the image shape"}));
  EXPECT_FALSE(exists(run_folder("a")));
}

TEST_F(Training, TwoThousandStepsOnAMostlyBlankGridStayFinite) {
  write_scans(folder / "scans", 1);
  const Arguments padded = {"dataset.fit=crop_or_pad",       "dataset.spacing=2",
                            "train.preprocess.batch_size=1", "train.epochs=1000",
                            "train.save_period=1000",        "train.schedule={name: constant}"};
  ASSERT_TRUE(exits_with(train("a", kOwnScans + padded), 0));
  const OptimizerCounters counters = read_checkpoint(saved("a", "latest")).training.counters;
  EXPECT_EQ(counters.updates, 2000);
  EXPECT_EQ(counters.failures, 0);
}

TEST_F(Training, PredictsOnTheMniGrid) {
  constexpr Extent kMni{182, 218, 182};
  Image scan = Image::filled({kMni, {}});
  for (int i = 0; i < kMni.i; ++i) scan.at(i, 100, 90) = static_cast<float>(i);
  write_volume(folder / "scan.nii.gz", scan);
  ASSERT_TRUE(exits_with(train("a"), 0));
  ASSERT_TRUE(exits_with(run({"predict", "-k", "logs/a", "-g", "", "--moving", "scan.nii.gz",
                              "--fixed", "scan.nii.gz", "--out", "out", "--save", "warped_image"},
                             here()),
                         0));
  const Image warped = read_image(folder / "out/warped_image.nii.gz");
  EXPECT_EQ(warped.extent(), kMni);
  EXPECT_GT(value_range(warped).high, 10);
}

TEST_F(Training, ResumingRefusesChangedDataButNotDataThatMoved) {
  write_scans(folder / "scans", 1);
  ASSERT_TRUE(exits_with(train("a", Arguments{"--max_epochs", "2"} + kOwnScans), 0));
  const std::string saved_before = read_file(saved("a", "latest"));
  fs::rename(folder / "scans/images/scan1.nii.gz", folder / "scan1.nii.gz");
  EXPECT_TRUE(exits_with(train("a", Arguments{"--resume"} + kOwnScans), 2,
                         {"data has changed", "gone: ", "scan1.nii.gz", "--init_from"}));
  EXPECT_TRUE(read_file(saved("a", "latest")) == saved_before);
  EXPECT_TRUE(exits_with(train("b", Arguments{"--init_from", "logs/a"} + kOwnScans), 0));

  fs::rename(folder / "scan1.nii.gz", folder / "scans/images/scan1.nii.gz");
  fs::rename(folder / "scans", folder / "moved");
  EXPECT_TRUE(exits_with(
      train("a", Arguments{"--resume"} + kOwnScans + Arguments{"dataset.train.dir=moved"}), 0));
}

TEST_F(Training, ProfileShowsTheTimeOfEachOp) {
  EXPECT_TRUE(exits_with(train("a", {"--profile", "--max_epochs", "1"}), 0,
                         {"milliseconds a step", "\nconvolution ", "\nwaiting for data "}));
  EXPECT_TRUE(exits_with(
      run({"voxwarp", "bench", "--config", "tiny.yaml", "--gpu", "", "--profile"}, here()), 0,
      {"milliseconds a step", "\nconvolution ", "\noptimiser "}));
}

TEST_F(Training, BenchEndsWithALineOfJson) {
  const ProcessResult result = run({"voxwarp", "bench", "--config", "tiny.yaml", "--gpu", "",
                                    "--shape", "9", "10", "11", "--steps", "2"},
                                   here());
  ASSERT_TRUE(exits_with(result, 0));
  EXPECT_TRUE(mentions(result.out, {R"({"seconds_per_step": )", R"("peak_mb": )", "[9, 10, 11]"}));
}

}  // namespace
}  // namespace voxwarp::test
