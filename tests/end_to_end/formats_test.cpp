// What users stored with any release still opens.
#include "core/text.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/checkpoint/safetensors.h"
#include "engine/config/yaml.h"
#include "engine/training/recipe.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"
#include "voxwarp/transform.h"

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

/// stored/format<n> has what the release of that format wrote for stored/scans: a run of study.yaml
/// that was stopped, the figures of the same run unbroken, and a predicted field. study.yaml leaves
/// keys to defaults that have since changed, and validates on its training scans.
class StoredRun : public Training, public testing::WithParamInterface<int> {
 protected:
  StoredRun() {
    copy(own / "../scans", folder.path());
    create_directories(run_folder("run"));
    copy(own / "run", run_folder("run"), std::filesystem::copy_options::recursive);
  }

  const std::filesystem::path own =
      source_folder() / "tests/end_to_end/stored" / ("format" + std::to_string(GetParam()));
};

TEST_P(StoredRun, ResumesWithItsOwnDefaultsToTheSameFigures) {
  const ProcessResult result =
      run({"train", "-c", own / "study.yaml", "-g", "", "-l", "run", "--resume"}, here());
  ASSERT_TRUE(exits_with(result, 0, {"continuing from"}));
  EXPECT_FALSE(mentions(result.err, {"config differs"}));
  const Table now = metrics("run");
  const Table unbroken = read_table(own / "unbroken.csv");
  ASSERT_EQ(now.size(), unbroken.size());
  for (std::size_t row = 0; row < now.size(); ++row)
    EXPECT_NEAR(std::stod(now[row].at("loss")), std::stod(unbroken[row].at("loss")), 1e-4);
}

TEST_P(StoredRun, NoticesAChangedScan) {
  copy(folder / "fixed_label.nii.gz", folder / "moving_label.nii.gz",
       std::filesystem::copy_options::overwrite_existing);
  EXPECT_TRUE(exits_with(run({"train", "-g", "", "-l", "run", "--resume"}, here()), 2,
                         {"changed: moving_label.nii.gz"}));
}

TEST_P(StoredRun, PredictsTheSameField) {
  constexpr double kVoxelMm = 3.8;
  const std::filesystem::path checkpoint = GetParam() == 1 ? stored(1) : saved("run", "latest");
  ASSERT_TRUE(exits_with(run({"predict", "-k", checkpoint, "-g", "", "--refine", "0", "--moving",
                              "moving.nii.gz", "--fixed", "fixed.nii.gz", "--out", "out"},
                             here()),
                         0));
  const Grid grid = read_image(folder / "fixed.nii.gz").grid;
  const Image now = read_transform(folder / "out/transform.nii.gz").as_field(grid);
  const Image then = read_transform(own / "transform.nii.gz").as_field(grid);
  // Format 2 first searches for each scan's place in the template, which magnifies another
  // processor's rounding.
  const double voxels = GetParam() == 1 ? 1e-4 : 1e-2;
  for (std::size_t n = 0; n < now.values.size(); ++n)
    ASSERT_NEAR(now.values[n], then.values[n], voxels * kVoxelMm);
}

INSTANTIATE_TEST_SUITE_P(Formats, StoredRun, testing::Range(1, kCheckpointFormat + 1));

void expect_holds(const Setting& now, const Setting& stored) {
  const std::optional<double> number = to_number<double>(stored.text);
  EXPECT_TRUE(number ? to_number<double>(now.text) == number : now.text == stored.text)
      << stored.key << " was " << stored.text << " and is " << now.text;
  for (std::size_t n = 0; n < stored.children.size(); ++n) {
    const Setting& child = stored.children[n];
    const Setting* own = child.key.empty() ? &now.children.at(n) : now.find(child.key);
    ASSERT_NE(own, nullptr) << child.key;
    expect_holds(*own, child);
  }
}

// Between them, they use every component of the first release.
TEST(StoredConfigs, OpenWhole) {
  int opened = 0;
  for (const auto& file : std::filesystem::directory_iterator(
           source_folder() / "tests/end_to_end/stored/format1/configs")) {
    SCOPED_TRACE(file.path());
    const Setting config = parse_yaml(read_file(file), "stored");
    expect_holds(to_config(read_recipe(config)), config);
    ++opened;
  }
  EXPECT_EQ(opened, 6);
}

TEST_F(Training, ALaterCheckpointFormatIsRefused) {
  Safetensors file = read_safetensors(stored(1));
  file.metadata["format_version"] = "99";
  write_safetensors(folder / "later.safetensors", file);
  EXPECT_TRUE(exits_with(train("a", {"--init_from", "later"}), 2, {"format 99", "a later one"}));
}

}  // namespace
}  // namespace voxwarp::test
