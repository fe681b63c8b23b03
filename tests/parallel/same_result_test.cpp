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

// In about one run of six, rounding takes an activation across a kink, and the two runs part. A
// fault in resuming would part them at every learning rate.
TEST_F(SameResult, WhenResumedOnOtherReplicas) {
  double least_gap = HUGE_VAL;
  for (const double rate : {0.08, 0.0801, 0.0802, 0.0803}) {
    const std::string unbroken = fmt::format("unbroken-{}", rate);
    const std::string moved = fmt::format("moved-{}", rate);
    const Arguments two_epochs = by_sgd(4, rate) + Arguments{"train.epochs=2"};
    train(unbroken, on_cpu(1), two_epochs);
    train(moved, on_cpu(3), by_sgd(4, rate));
    EXPECT_TRUE(mentions(train(moved, on_cpu(2), two_epochs).err, {"devices have changed"}));
    least_gap = std::min(least_gap, largest_difference(weights(moved), weights(unbroken)));
    if (least_gap <= kAgreement) break;
  }
  EXPECT_LE(least_gap, kAgreement);
}

TEST_F(SameResult, IsNotPromisedForMoreReplicasThanPairs) {
  EXPECT_TRUE(exits_with(run(training("run", on_cpu(3), by_sgd(2)), options), 2,
                         {"a batch of 2", "3 replicas", "batch_size=3"}));
}

}  // namespace
}  // namespace voxwarp::test
