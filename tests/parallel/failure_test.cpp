// A replica that dies or hangs ends the whole job, and leaves a run that can go on.
#include <csignal>

#include "tests/parallel/small_runs.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

class Failure : public SmallRuns {
 protected:
  static Arguments endless() { return {"train.epochs=1000", "train.save_period=1"}; }

  /// Sends `signal` to the second of two processes once a checkpoint is there.
  ProcessResult interrupt_second_process(int signal, const Arguments& flags = {}) {
    Where where = on_cpu(1, 2);
    where.flags = where.flags + flags;
    Process job(training("run", where, endless()), options);
    const bool has_saved =
        job.wait_until([&] { return exists(folder / "logs/run/save/ckpt-1.safetensors"); });
    EXPECT_TRUE(has_saved) << job.err();
    if (has_saved) kill(std::stoi(read_file(folder / "pid-1")), signal);
    return job.wait();
  }

  /// A damaged checkpoint would get a warning, and an older one would be used.
  void expect_to_resume() const {
    const int epochs = std::stoi(metrics("run").back().at("epoch")) + 1;
    const std::string log =
        train("run", on_cpu(1), {"train.save_period=1", "train.epochs=" + std::to_string(epochs)})
            .err;
    EXPECT_TRUE(mentions(log, {"continuing from"}));
    EXPECT_FALSE(mentions(log, {"damaged"}));
    EXPECT_EQ(metrics("run").size(), 2 * epochs);
  }
};

TEST_F(Failure, AKilledProcessEndsTheJob) {
  SKIP_WITHOUT_MPI();
  EXPECT_NE(interrupt_second_process(SIGKILL).status, 0);
  expect_to_resume();
}

TEST_F(Failure, AHungProcessEndsTheJob) {
  SKIP_WITHOUT_MPI();
  EXPECT_TRUE(exits_with(interrupt_second_process(SIGSTOP, {"--replica_timeout", "4"}), 1,
                         {"gave up after waiting 4 s for the other processes"}));
  expect_to_resume();
}

TEST_F(Failure, AWarningToOneProcessSavesAndStopsAll) {
  SKIP_WITHOUT_MPI();
  EXPECT_TRUE(exits_with(interrupt_second_process(SIGUSR1), 128 + SIGUSR1, {"stopped by signal"}));
  EXPECT_TRUE(exists(folder / "logs/run/save/latest.safetensors"));
  expect_to_resume();
}

class SimulatedFailure : public Failure {
 protected:
  void SetUp() override {
    if (!gpus_are_simulated() || gpu_count() == 0) GTEST_SKIP() << "needs simulated GPUs";
  }

  /// The fault begins in the second epoch.
  ProcessResult train_into(const char* fault) {
    train("run", on_gpus("0,1"), {"train.save_period=1"});
    options.environment["VOXWARP_SIMULATED_FAULT"] = fault;
    options.environment["VOXWARP_SIMULATED_FAULT_AFTER"] = "20";
    return run(training("run", on_gpus("0,1"), endless()), options);
  }
};

TEST_F(SimulatedFailure, ACardThatDiesEndsTheJob) {
  EXPECT_TRUE(exits_with(train_into("card_dies"), 1, {"illegal memory access"}));
  expect_to_resume();
}

TEST_F(SimulatedFailure, WeightsThatDriftApartAreNotSaved) {
  EXPECT_TRUE(exits_with(train_into("link_corrupts"), 1, {"differ from those of replica 0"}));
  EXPECT_FALSE(exists(folder / "logs/run/save/ckpt-2.safetensors"));
}

TEST_F(SimulatedFailure, RunningOutOfMemorySaysWhatToLower) {
  options.environment["VOXWARP_SIMULATED_MEMORY_MB"] = "16";
  const Arguments larger{"dataset.image_shape=[48, 48, 48]"};
  EXPECT_TRUE(exits_with(run(training("run", on_gpus("0,1"), larger), options), 1,
                         {"out of memory on GPU", "16 MiB in all", "needed", "batch_size",
                          "train.accumulate", "mixed_bfloat16"}));
}

}  // namespace
}  // namespace voxwarp::test
