// Training, resuming and predicting on two GPU replicas, in every precision.
#include <fmt/core.h>

#include <cmath>

#include "core/parallel/precision_check.h"
#include "tests/parallel/small_runs.h"
#include "tests/support/messages.h"
#include "tests/support/numbers.h"

namespace voxwarp::test {
namespace {

class InEachPrecision : public SmallRuns, public testing::WithParamInterface<Precision> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPUS(1);
    if (!gpus_are_simulated() &&
        suitability(gpu::visible_cards()[0], GetParam()) != Suitability::fast) {
      GTEST_SKIP() << "the card lacks this precision";
    }
  }

  static Where two_replicas() { return on_gpus(gpu_count() > 1 ? "0,1" : "0,0"); }

  /// Adam would turn the rounding of a gradient near zero into a whole step, and the runs would
  /// part for that reason alone.
  static Arguments by_sgd(Precision precision, int epochs) {
    return {fmt::format("train.precision={}", to_string(precision)),
            fmt::format("train.epochs={}", epochs), "train.optimizer.name=SGD",
            "train.optimizer.learning_rate=0.1", "train.optimizer.momentum=0.5"};
  }

  double loss(const std::string& name, int row) const {
    return std::stod(metrics(name).at(row).at("loss"));
  }
};

TEST_P(InEachPrecision, TrainsResumesAndPredicts) {
  const Arguments two_epochs = by_sgd(GetParam(), 2);
  EXPECT_TRUE(mentions(train("unbroken", two_replicas(), two_epochs).err, {to_string(GetParam())}));
  train("resumed", two_replicas(), by_sgd(GetParam(), 1));
  EXPECT_TRUE(mentions(train("resumed", two_replicas(), two_epochs).err, {"continuing from"}));
  EXPECT_EQ(largest_difference(weights("resumed"), weights("unbroken")), 0);

  train("cpu", on_cpu(1), by_sgd(Precision::float32, 2));
  double worst = 0;
  for (int row = 0; row < 4; ++row) {
    worst = std::max(worst, std::abs(loss("unbroken", row) / loss("cpu", row) - 1));
  }
  EXPECT_LT(worst, 0.02);
  // The loss changes little in six steps, so the weights are the keener test. Their gap is a share
  // of how far they moved; most of it comes from voxels that rounding takes across a kink.
  train("unmoved", on_cpu(1),
        by_sgd(Precision::float32, 2) + Arguments{"train.optimizer.learning_rate=1e-20"});
  const double weight_gap = relative_error(weights("unbroken"), weights("cpu")) /
                            relative_error(weights("unmoved"), weights("cpu"));
  EXPECT_LT(weight_gap, 0.2);
  RecordProperty("weight_gap", fmt::format("{:.1e}", weight_gap));
  RecordProperty("loss_gap", fmt::format("{:.1e}", worst));

  const auto predicted_dice = [&](const Where& where, const std::string& out) {
    const Arguments predict{"predict",    "--ckpt_path", "logs/resumed", "--split", "test",
                            "--exp_name", out,           "--no_nifti"};
    EXPECT_TRUE(exits_with(run(command(where, predict), options), 0));
    std::vector<float> dice;
    for (const auto& row : read_table(folder / "logs" / out / "prediction/metrics.csv")) {
      dice.push_back(std::stof(row.at("dice")));
    }
    return dice;
  };
  EXPECT_LT(largest_difference(predicted_dice(two_replicas(), "on-gpus"),
                               predicted_dice(on_cpu(1), "on-cpu")),
            0.01);
}

// An epoch's third step is recorded, so the last three replay that graph on new pairs.
TEST_P(InEachPrecision, AReplayedGraphGivesTheBitsOfPlainLaunches) {
  const Arguments changes = by_sgd(GetParam(), 1) + Arguments{"train.steps_per_epoch=6"};
  Where plainly = two_replicas();
  plainly.flags.emplace_back("--no_graphs");
  EXPECT_FALSE(mentions(train("replayed", two_replicas(), changes).err, {"without CUDA graphs"}));
  train("launched", plainly, changes);
  EXPECT_EQ(largest_difference(weights("replayed"), weights("launched")), 0);
}

INSTANTIATE_TEST_SUITE_P(Gpus, InEachPrecision, testing::ValuesIn(kPrecisions),
                         [](const auto& instance) {
                           return std::string(to_string(instance.param));
                         });

}  // namespace
}  // namespace voxwarp::test
