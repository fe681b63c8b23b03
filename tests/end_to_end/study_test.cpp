// Runs with a template, a length in steps, refinement and a comparison: what `voxwarp init` writes.
#include "engine/checkpoint/checkpoint.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

class GuidedRun : public Training {
 protected:
  GuidedRun() {
    write_file(folder / "tiny.yaml", R"(
dataset:
  type: unpaired
  image_shape: [13, 12, 11]
  spacing: 4.5
  fit: crop_or_pad
  align: template
  intensity: foreground
  train: {dir: "builtin:unpaired/test"}
  valid: {dir: "builtin:unpaired/valid"}
train:
  backbone: {name: pyramid, channels: [4, 4], full_resolution: true}
  symmetric: true
  loss: {label: {name: dice}, segmentation: {name: sampled}, regularization: {name: diffusion}}
  optimizer: {name: Adam, learning_rate: 1e-2}
  preprocess:
    batch_size: 1
    data_augmentation: [{name: affine, scale: 0.03}, {name: bias, scale: 0.05}, {name: noise}]
  epochs: 2
  steps_per_epoch: 40
  validation_pairs: 2
  compare_pairs: 1
  refine:
    steps: 10
    levels: 1
    spacing: 2
    loss: {label: {name: dice}, regularization: {name: diffusion}}
)");
  }

  /// The rows of comparison.csv, by method.
  std::map<std::string, double> compared_dice(const std::string& name) const {
    std::map<std::string, double> dice;
    for (const auto& row : read_table(run_folder(name) / "comparison.csv"))
      dice[row.at("method")] = std::stod(row.at("dice"));
    return dice;
  }

  /// Of the first validation pair.
  double predicted_dice(const std::string& name, const Arguments& more = {}) const {
    EXPECT_TRUE(exits_with(run(Arguments{"predict", "-k", run_folder(name), "-g", "", "--split",
                                         "valid", "-n", "p", "--no_nifti", "--overwrite"} +
                                   more,
                               here()),
                           0));
    const Table rows = read_table(folder / "logs/p/prediction/metrics.csv");
    double total = 0;
    for (int label = 0; label < 4; ++label) total += std::stod(rows.at(label).at("dice"));
    return total / 4;
  }
};

TEST_F(GuidedRun, PredictedLabelsAloneRaiseDiceAndPredictRepeatsTheComparison) {
  ASSERT_TRUE(
      exits_with(train("a"), 0, {"40 steps an epoch", "2 validation pairs", "| register: "}));
  EXPECT_EQ(metrics("a").back().at("step"), "80");
  const std::map<std::string, double> dice = compared_dice("a");
  EXPECT_GT(dice.at("affine"), dice.at("none"));
  EXPECT_GT(dice.at("register"), dice.at("affine"));
  EXPECT_GT(dice.at("refined"), dice.at("network") + 0.01);
  EXPECT_NEAR(predicted_dice("a", {"--refine", "0"}), dice.at("network"), 1e-6);
  // So few steps are no match for `register`.
  EXPECT_TRUE(
      mentions(read_file(run_folder("a") / "report.html"), {"voxwarp register, as predict does"}));
  Checkpoint checkpoint = read_checkpoint(saved("a", "best"));
  checkpoint.calibration.winner = Calibration::Winner::refined;
  write_checkpoint(saved("a", "best"), checkpoint);
  EXPECT_NEAR(predicted_dice("a"), dice.at("refined"), 1e-6);

  // The pair's own labels are only scored.
  predicted_dice("a");
  const std::string with_labels = read_file(folder / "logs/p/prediction/pair_0_1/transform.nii.gz");
  ASSERT_TRUE(exits_with(run({"predict", "-k", "logs/a", "-g", "", "--split", "valid", "-n", "q",
                              "--no_nifti", "--set", "dataset.valid.labeled=false"},
                             here()),
                         0));
  EXPECT_TRUE(with_labels == read_file(folder / "logs/q/prediction/pair_0_1/transform.nii.gz"));
}

TEST_F(GuidedRun, PredictDoesWhatValidationFoundBest) {
  ASSERT_TRUE(
      exits_with(train("a", {"--set", "train.refine.step_size=20", "train.steps_per_epoch=15"}), 0,
                 {"voxwarp register does better than this model, so predict will"}));
  const std::map<std::string, double> dice = compared_dice("a");
  EXPECT_EQ(read_checkpoint(saved("a", "best")).calibration.winner,
            Calibration::Winner::optimisation);
  EXPECT_NEAR(predicted_dice("a"), dice.at("register"), 1e-6);
  EXPECT_NEAR(predicted_dice("a", {"--refine", "10"}), dice.at("refined"), 1e-6);

  Checkpoint checkpoint = read_checkpoint(saved("a", "best"));
  checkpoint.calibration.winner = Calibration::Winner::network;
  write_checkpoint(saved("a", "best"), checkpoint);
  EXPECT_NEAR(predicted_dice("a"), dice.at("network"), 1e-6);
}

TEST_F(GuidedRun, ResumesToTheSameBytes) {
  const Arguments brief{
      "--set", "train.steps_per_epoch=7", "train.compare_pairs=0",
      "train.segmenter.detail={zoom: [2, 2, 2], patch: [5, 4, 6], channels: [4, 4]}"};
  ASSERT_TRUE(exits_with(train("unbroken", brief), 0));
  ASSERT_TRUE(exits_with(train("resumed", brief + Arguments{"--max_epochs", "1"}), 0));
  ASSERT_TRUE(exits_with(train("resumed", brief + Arguments{"--resume"}), 0));
  expect_same_result("resumed", "unbroken");
}

TEST_F(GuidedRun, KeysThatDoNotGoTogetherAreNamed) {
  const auto refused = [&](const std::string& change, const std::string& cause) {
    return exits_with(train("a", {"--set", change, "dataset.align=centre"}), 2, {cause});
  };
  EXPECT_TRUE(refused("train.loss.segmentation.name=dice", "needs train.loss.segmentation"));
  EXPECT_TRUE(refused("train.segmenter.detail={zoom: [2, 2, 2], patch: [14, 4, 4]}",
                      "expected at most 13x12x11"));
  EXPECT_TRUE(refused("train.refine.loss.label=[]", "an image loss or a label loss"));
  EXPECT_TRUE(refused("dataset.align_loss=mind", "only to align: affine or template"));
  EXPECT_TRUE(refused(
      "train.preprocess.data_augmentation={name: flip, axes: 0, swap_labels: [1, 9]}", "the id 9"));
}

}  // namespace
}  // namespace voxwarp::test
