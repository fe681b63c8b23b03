// However a batch is shared out, an epoch ends with the same weights and the same figures.
#include <fmt/core.h>

#include <cmath>

#include "tests/parallel/small_runs.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

constexpr double kAgreement = 1e-5;

class SameResult : public SmallRuns {
 protected:
  /// Adam would turn the rounding of a gradient near zero into a whole step.
  static Arguments by_sgd(int batch, double learning_rate = 0.08) {
    return {"train.precision=float32", fmt::format("train.preprocess.batch_size={}", batch),
            "train.optimizer.name=SGD",
            fmt::format("train.optimizer.learning_rate={}", learning_rate)};
  }

  /// Returns what the run printed.
  std::string expect_as_on_one(const Where& where, const std::string& one, int batch) {
    const std::string name = fmt::format("run-{}", ++runs_);
    const ProcessResult result = train(name, where, by_sgd(batch));
    SCOPED_TRACE(result.err);
    const double weight_gap = largest_difference(weights(name), weights(one));
    const double figure_gap = largest_difference(figures(name), figures(one));
    EXPECT_LE(weight_gap, kAgreement);
    EXPECT_LE(figure_gap, kAgreement);
    RecordProperty(name, fmt::format("weights {:.1e}, figures {:.1e}", weight_gap, figure_gap));
    return result.err;
  }

  std::vector<float> figures(const std::string& name) const {
    std::vector<float> values;
    for (const auto& row : metrics(name)) {
      for (const auto& [column, cell] : row) {
        if (column != "split" && column != "seconds" && !cell.empty()) {
          values.push_back(std::stof(cell));
        }
      }
    }
    return values;
  }

 private:
  int runs_ = 0;
};

TEST_F(SameResult, OnCpuReplicas) {
  for (const int batch : {4, 5}) {
    const std::string one = fmt::format("one-{}", batch);
    train(one, on_cpu(1), by_sgd(batch));
    expect_as_on_one(on_cpu(2), one, batch);
    EXPECT_TRUE(mentions(expect_as_on_one(on_cpu(3), one, batch),
                         {"replica 0: CPU", fmt::format("batch 2 of {}", batch), "replica 2: CPU",
                          fmt::format("batch 1 of {}", batch)}));
  }
  train("unmoved", on_cpu(1), by_sgd(5, 1e-20));
  const double moved = largest_difference(weights("one-5"), weights("unmoved"));
  EXPECT_GT(moved, 100 * kAgreement);
  RecordProperty("moved", fmt::format("{:.1e}", moved));
}

TEST_F(SameResult, OnOneGpuAndOnTwoReplicasThere) {
  SKIP_WITHOUT_GPUS(1);
  train("cpu", on_cpu(1), by_sgd(5));
  expect_as_on_one(on_gpus("0"), "cpu", 5);
  expect_as_on_one(on_gpus("0,0"), "cpu", 5);
}

TEST_F(SameResult, OnTwoGpus) {
  SKIP_WITHOUT_GPUS(2);
  train("cpu", on_cpu(1), by_sgd(5));
  EXPECT_TRUE(mentions(expect_as_on_one(on_gpus("0,1"), "cpu", 5),
                       {"replica 0: GPU 0", "batch 3 of 5", "replica 1: GPU 1", "batch 2 of 5"}));
}

TEST_F(SameResult, OnThreeGpus) {
  SKIP_WITHOUT_GPUS(3);
  train("cpu", on_cpu(1), by_sgd(4));
  expect_as_on_one(on_gpus("2,0,1"), "cpu", 4);
}

TEST_F(SameResult, OnTwoProcesses) {
  SKIP_WITHOUT_MPI();
  train("cpu", on_cpu(1), by_sgd(5));
  expect_as_on_one(on_cpu(1, 2), "cpu", 5);
  EXPECT_TRUE(mentions(expect_as_on_one(on_cpu(2, 2), "cpu", 5), {"replica 3: CPU"}));
}

TEST_F(SameResult, OnTwoProcessesWithAGpuEach) {
  SKIP_WITHOUT_MPI();
  SKIP_WITHOUT_GPUS(2);
  train("cpu", on_cpu(1), by_sgd(5));
  EXPECT_TRUE(mentions(expect_as_on_one(on_gpus("0,1", 2), "cpu", 5), {"replica 1: GPU 1"}));
}

// One step from the same weights, so that rounding has no later steps to grow in. Its momentum, its
// batch and its learning rate must all be those of the unbroken run.
TEST_F(SameResult, WhenResumedOnOtherReplicas) {
  const auto for_steps = [](int steps, double momentum) {
    return by_sgd(4) + Arguments{"train.steps_per_epoch=1", fmt::format("train.epochs={}", steps),
                                 fmt::format("train.optimizer.momentum={}", momentum)};
  };
  train("unbroken", on_cpu(3), for_steps(4, 0.9));
  train("moved", on_cpu(3), for_steps(3, 0.9));
  copy(folder / "logs/moved", folder / "logs/slowed", std::filesystem::copy_options::recursive);
  EXPECT_TRUE(mentions(train("moved", on_cpu(2), for_steps(4, 0.9)).err, {"devices have changed"}));
  EXPECT_LE(largest_difference(weights("moved"), weights("unbroken")), kAgreement);
  train("slowed", on_cpu(2), for_steps(4, 0.01));
  EXPECT_GT(largest_difference(weights("slowed"), weights("unbroken")), 10 * kAgreement);
}

TEST_F(SameResult, WithPatchesOnCpuReplicasAndOnTwoGpus) {
  write_file(folder / "patches.yaml", R"(
dataset: {type: unpaired, image_shape: [11, 10, 9], train: {dir: "builtin:unpaired/test"}}
train:
  backbone: {name: pyramid, channels: [4, 4], full_resolution: true}
  loss: {label: {name: dice}, segmentation: {name: sampled}}
  segmenter: {detail: {zoom: [3, 2, 2], patch: [4, 5, 3], channels: [4, 4]}}
  optimizer: {name: SGD, learning_rate: 0.02}
  preprocess: {batch_size: 3}
  precision: float32
  epochs: 1
  steps_per_epoch: 3
)");
  const auto weights_on = [&](const std::string& name, const Where& where) {
    EXPECT_TRUE(exits_with(
        run(command(where, {"train", "-c", folder / "patches.yaml", "-l", name}), options), 0));
    return weights(name);
  };
  const std::vector<float> on_one = weights_on("one", on_cpu(1));
  EXPECT_LE(largest_difference(weights_on("two", on_cpu(2)), on_one), kAgreement);
  SKIP_WITHOUT_GPUS(2);
  EXPECT_LE(largest_difference(weights_on("cards", on_gpus("0,1")), on_one), kAgreement);
}

TEST_F(SameResult, IsNotPromisedForMoreReplicasThanPairs) {
  EXPECT_TRUE(exits_with(run(training("run", on_cpu(3), by_sgd(2)), options), 2,
                         {"a batch of 2", "3 replicas", "batch_size=3"}));
}

}  // namespace
}  // namespace voxwarp::test
