// What users stored with any release still opens.
#include "engine/checkpoint/checkpoint.h"
#include "engine/checkpoint/safetensors.h"
#include "tests/end_to_end/training.h"

namespace voxwarp::test {
namespace {

std::filesystem::path stored(int version) {
  return source_folder() / "tests/end_to_end/formats" / (std::to_string(version) + ".safetensors");
}

// Each file is the last checkpoint of a run on the built-in data, and records its validation loss.
TEST_F(Training, EveryCheckpointFormatResumesAndPredicts) {
  for (int version = 1; version <= kCheckpointFormat; ++version) {
    const Checkpoint old = read_checkpoint(stored(version));
    const std::string name = "format" + std::to_string(version);
    const std::string next = std::to_string(old.training.position.epochs + 1);
    ASSERT_TRUE(exits_with(run({"train", "-k", stored(version), "-g", "", "-l", name,
                                "--max_epochs", next, "--set", "train.optimizer.learning_rate=0"},
                               here()),
                           0));
    const Checkpoint resumed = read_checkpoint(saved(name, "latest"));
    EXPECT_EQ(resumed.model, old.model);
    EXPECT_EQ(resumed.training.counters.updates, resumed.training.position.steps);
    ASSERT_EQ(old.training.best->epoch, old.training.position.epochs);
    EXPECT_NEAR(std::stod(metrics(name).back().at("loss")), old.training.best->value, 1e-5);
    EXPECT_TRUE(exits_with(run({"predict", "-k", stored(version), "-g", "", "--split", "valid",
                                "-n", name + "-predicted"},
                               here()),
                           0, {"Dice"}));
  }
}

TEST_F(Training, ALaterCheckpointFormatIsRefused) {
  Safetensors file = read_safetensors(stored(1));
  file.metadata["format_version"] = "99";
  write_safetensors(folder / "later.safetensors", file);
  EXPECT_TRUE(exits_with(train("a", {"--init_from", "later"}), 2, {"format 99", "a later one"}));
}

}  // namespace
}  // namespace voxwarp::test
