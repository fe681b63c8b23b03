// The configs for real scans, on the built-in data and a grid that fits it.
#include "engine/checkpoint/checkpoint.h"
#include "models/losses/loss.h"
#include "tests/end_to_end/training.h"

namespace voxwarp::test {
namespace {

class ShippedConfig : public Training {
 protected:
  /// The validation figure after the first and the last epoch.
  std::pair<double, double> first_and_last(const std::string& config, const Arguments& changes,
                                           const std::string& figure) {
    const Arguments start = {"train", "-c", config, "-g", "", "-l", "a", "--set"};
    const Arguments small = {"train.backbone.channels=[8, 16]", "train.schedule.warmup_steps=20"};
    EXPECT_TRUE(exits_with(run(start + small + changes, here()), 0));
    const Table rows = metrics("a");
    return {std::stod(rows.at(1).at(figure)), std::stod(rows.back().at(figure))};
  }
};

TEST_F(ShippedConfig, HippocampusRaisesDice) {
  const auto [first, last] = first_and_last(
      "hippocampus.yaml",
      {"dataset.image_shape=[24, 24, 24]", "dataset.train.dir=builtin:unpaired/train",
       "dataset.valid={dir: 'builtin:unpaired/valid'}", "train.epochs=6"},
      "metric/dice_binary");
  EXPECT_GT(last, first + 0.05);
}

TEST_F(ShippedConfig, BrainRaisesTheCorrelation) {
  const auto [first, last] = first_and_last(
      "brain_unlabeled.yaml",
      {"dataset.image_shape=[24, 24, 24]", "dataset.train.dir=builtin:unpaired/train",
       "dataset.spacing=null", "train.epochs=6"},
      "loss/image_lncc");
  EXPECT_LT(last, first - 0.02);
}

TEST_F(ShippedConfig, LungBringsTheLandmarksCloser) {
  const auto [first, last] = first_and_last(
      "lung_paired.yaml",
      {"dataset.moving_image_shape=[24, 24, 24]", "dataset.fixed_image_shape=[24, 24, 24]",
       "dataset.train.dir=builtin:paired/train", "dataset.intensity=minmax", "train.epochs=10"},
      "loss/landmark_ssd");
  EXPECT_LT(last, 0.8 * first);
}

TEST_F(ShippedConfig, EachRunsWithEachImageLoss) {
  const Arguments unpaired = {"dataset.train.dir=builtin:unpaired/train",
                              "dataset.image_shape=[9, 8, 10]"};
  const std::map<std::string, Arguments> configs = {
      {"unpaired_labeled_ddf.yaml", unpaired},
      {"hippocampus.yaml", unpaired},
      {"brain_unlabeled.yaml", unpaired},
      {"lung_paired.yaml",
       {"dataset.train.dir=builtin:paired/train", "dataset.moving_image_shape=[9, 8, 10]",
        "dataset.fixed_image_shape=[9, 8, 10]"}}};
  for (const auto& [config, data] : configs) {
    for (const ImageLoss& loss : alternatives_of(ImageLoss{})) {
      const std::string name = config + "-" + std::string(name_of(loss));
      const Arguments start = {"train",
                               "-c",
                               config,
                               "-g",
                               "",
                               "-l",
                               name,
                               "--set",
                               "train.epochs=1",
                               "train.preprocess.batch_size=2",
                               "dataset.valid=null",
                               "train.loss.image={name: " + std::string(name_of(loss)) + "}"};
      ASSERT_TRUE(exits_with(run(start + data, here()), 0)) << name;
      const TrainingState state = read_checkpoint(saved(name, "latest")).training;
      EXPECT_GE(state.counters.updates, 5) << name;
      EXPECT_EQ(state.counters.failures, 0) << name;
    }
  }
}

}  // namespace
}  // namespace voxwarp::test
