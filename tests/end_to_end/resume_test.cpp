// However a run is interrupted, --resume ends with the bits of an unbroken one.
#include <csignal>
#include <thread>

#include "core/random.h"
#include "engine/checkpoint/checkpoint.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

class Resuming : public Training {
 protected:
  /// Long enough to be interrupted several times, with a rolling checkpoint before every step.
  const Arguments long_run = {"--resume", "--set", "train.epochs=24", "train.save_period=5",
                              "train.checkpoint_minutes=0"};

  static bool wait_for_an_epoch(Process& process) {
    return process.wait_until([&] { return process.err().find("| train") != std::string::npos; });
  }
};

TEST_F(Resuming, TwoEpochsAndTwoMoreEqualFour) {
  ASSERT_TRUE(exits_with(train("unbroken"), 0));
  ASSERT_TRUE(exits_with(train("a", {"--resume", "--max_epochs", "2"}), 0));
  EXPECT_FALSE(exists(saved("a", "ckpt-3")));
  const ProcessResult resumed = train("a", {"--resume"});
  ASSERT_TRUE(exits_with(resumed, 0, {"continuing from"}));
  EXPECT_EQ(resumed.err.find("warning"), std::string::npos) << resumed.err;
  expect_same_result("a", "unbroken");

  EXPECT_TRUE(exits_with(run({"train", "-g", "", "-l", "a", "--resume"}, here()), 0));
  expect_same_result("a", "unbroken");
}

TEST_F(Resuming, ACheckpointAloneContinuesInAnotherFolder) {
  ASSERT_TRUE(exits_with(train("unbroken"), 0));
  ASSERT_TRUE(exits_with(
      run({"train", "-g", "", "-l", "a", "-k", "logs/unbroken/save/ckpt-2"}, here()), 0));
  EXPECT_EQ(read_checkpoint(saved("a", "ckpt-4")).model,
            read_checkpoint(saved("unbroken", "ckpt-4")).model);
  EXPECT_EQ(metrics("a").size(), 4);
  EXPECT_EQ(metrics("a").back(), metrics("unbroken").back());
  EXPECT_TRUE(exists(saved("a", "best")));
}

TEST_F(Resuming, EachStopSignalSavesAndExits) {
  // The signal finds it running, however slow the machine.
  const Arguments endless = {"--resume", "--set", "train.epochs=100000",
                             "train.schedule.epochs=24"};
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    const std::string name = "signal" + std::to_string(signal);
    Process process(command(name, endless), here());
    ASSERT_TRUE(wait_for_an_epoch(process));
    process.send(signal);
    ASSERT_TRUE(exits_with(process.wait(), 128 + signal, {"latest.safetensors", "--resume"}));
    const int stopped_after = read_checkpoint(saved(name, "latest")).training.position.epochs;
    const Arguments finite = endless + Arguments{"--max_epochs", std::to_string(stopped_after + 3)};
    ASSERT_TRUE(exits_with(train(name, finite), 0, {"continuing from"}));
    ASSERT_TRUE(exits_with(train(name + "_unbroken", finite), 0));
    expect_same_result(name, name + "_unbroken");
  }
}

TEST_F(Resuming, AfterBeingKilledAtAnyMoment) {
  ASSERT_TRUE(exits_with(train("unbroken", long_run), 0));
  RandomStream random({.seed = 1});
  int kills = 0;
  for (int attempt = 0; attempt < 8; ++attempt) {
    Process process(command("a", long_run), here());
    wait_for_an_epoch(process);
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(10000)));
    process.send(SIGKILL);
    kills += process.wait().status == 128 + SIGKILL ? 1 : 0;
  }
  EXPECT_GT(kills, 0);
  ASSERT_TRUE(exits_with(train("a", long_run), 0));
  expect_same_result("a", "unbroken");
  for (const char* name : {"best", "ckpt-5", "ckpt-10", "ckpt-15", "ckpt-20", "ckpt-24"}) {
    EXPECT_TRUE(read_file(saved("a", name)) == read_file(saved("unbroken", name))) << name;
  }
}

TEST_F(Resuming, ADamagedCheckpointSendsItBackToTheOneBefore) {
  ASSERT_TRUE(exits_with(train("unbroken"), 0));
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "3"}), 0));
  const auto damage = [&](const std::string& name) {
    std::string bytes = read_file(saved("a", name));
    bytes[bytes.size() - 5] ^= 1;
    write_file(saved("a", name), bytes);
  };
  for (const char* name : {"ckpt-3", "latest", "best"}) damage(name);
  ASSERT_TRUE(exits_with(train("a", {"--resume"}), 0,
                         {"ckpt-3.safetensors", "checksum", "continuing from logs/a/save/ckpt-2"}));
  expect_same_result("a", "unbroken");

  for (const auto& file : fs::directory_iterator(run_folder("a") / "save")) {
    fs::resize_file(file.path(), 100);
  }
  EXPECT_TRUE(exits_with(train("a", {"--resume"}), 2, {"no checkpoint in logs/a/save"}));
}

TEST_F(Resuming, AFailedWriteHarmsNoEarlierCheckpoint) {
  ASSERT_TRUE(exits_with(train("unbroken"), 0));
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "2"}), 0));
  const std::string before = read_file(saved("a", "latest"));
  const Arguments limited = {"prlimit", "--fsize=" + std::to_string(before.size() - 500)};
  Arguments again = command("a", {"--resume"});
  again[0] = program_folder() / "train";
  EXPECT_TRUE(exits_with(run(limited + again, here()), 1, {".safetensors", "File too large"}));
  EXPECT_TRUE(read_file(saved("a", "latest")) == before);
  EXPECT_EQ(std::distance(fs::directory_iterator(run_folder("a") / "save"), {}), 4);

  ASSERT_TRUE(exits_with(train("a", {"--resume"}), 0));
  expect_same_result("a", "unbroken");
}

TEST_F(Resuming, ALiveRunLocksItsFolderAndADeadOneDoesNot) {
  Process first(command("a", {"--set", "train.epochs=100000", "train.schedule.epochs=4"}), here());
  ASSERT_TRUE(wait_for_an_epoch(first));
  first.send(SIGSTOP);
  EXPECT_TRUE(exits_with(train("a", {"--resume"}), 2, {"another run is writing into logs/a"}));
  first.send(SIGKILL);
  first.wait();
  EXPECT_TRUE(exits_with(train("a", {"--resume"}), 0));
}

TEST_F(Resuming, AChangedModelIsRefusedAndOtherChangesAreReported) {
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "2"}), 0));
  const std::string config = read_file(run_folder("a") / "config.yaml");
  EXPECT_TRUE(exits_with(train("a", {"--resume", "--set", "train.method=dvf"}), 2,
                         {"train.method was ddf and is now dvf"}));
  EXPECT_TRUE(exits_with(train("a", {"--resume", "--set", "dataset.image_shape=[11, 12, 10]"}), 2,
                         {"dataset.image_shape[2] was 9 and is now 10"}));
  EXPECT_EQ(read_file(run_folder("a") / "config.yaml"), config);
  EXPECT_TRUE(exits_with(
      train("a", {"--resume", "--replicas", "2", "--set", "train.optimizer.learning_rate=0.02"}), 0,
      {"learning_rate was 0.01 and is now 0.02", "the devices have changed"}));
}

TEST_F(Resuming, AMetricsFileThatASpreadsheetRewroteIsKept) {
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "2"}), 0));
  write_file(run_folder("a") / "metrics.csv", "epoch;step\n1;4\n");
  EXPECT_TRUE(exits_with(train("a", {"--resume"}), 0, {"metrics.csv.old"}));
  EXPECT_EQ(read_file(run_folder("a") / "metrics.csv.old"), "epoch;step\n1;4\n");
}

}  // namespace
}  // namespace voxwarp::test
