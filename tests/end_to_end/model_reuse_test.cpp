// A model from `voxwarp init` on other scans than its own: as it is, shared, and fine-tuned.
#include "data/dataset/sample_data.h"

#include <algorithm>
#include <cmath>
#include "data/geometry/grid.h"
#include "engine/checkpoint/checkpoint.h"
#include "tests/end_to_end/training.h"
#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

class ModelReuse : public Training {
 protected:
  ModelReuse() {
    copy(resolve_builtin("builtin:unpaired/train"), folder / "secret", fs::copy_options::recursive);
  }

  ProcessResult voxwarp(const Arguments& arguments) const {
    return run(Arguments{"voxwarp"} + arguments, here());
  }

  /// Trains what `init` writes, as tiny.yaml, for a few steps.
  ProcessResult init_and_train(const std::string& name, const Arguments& init,
                               const Arguments& changes) const {
    const ProcessResult config = voxwarp(Arguments{"init"} + init);
    EXPECT_TRUE(exits_with(config, 0));
    write_file(folder / "tiny.yaml", config.out);
    return train(name, Arguments{"--set", "train.epochs=1", "train.schedule.warmup_steps=15",
                                 "train.compare_pairs=1"} +
                           changes);
  }

  /// Returns its first row of metrics.csv.
  auto predict(const std::string& model, const std::string& fixed, const std::string& moving,
               const std::string& out) const {
    EXPECT_TRUE(exits_with(voxwarp({"predict", "-k", model, "-g", "", "--fixed", fixed, "--moving",
                                    moving, "--out", out}),
                           0));
    return read_table(folder / out / "metrics.csv").at(0);
  }

  std::string transform_in(const std::string& out) const {
    return read_file(folder / out / "transform.nii.gz");
  }

  std::vector<std::string> scans() const {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(folder / "secret/images"))
      names.push_back(file.path());
    std::ranges::sort(names);
    return names;
  }
};

TEST_F(ModelReuse, ASharedModelNamesNoFileAndGivesWayOnScansUnlikeItsOwn) {
  ASSERT_TRUE(exits_with(
      init_and_train("a", {"secret", "--max_voxels", "4096"}, {"train.steps_per_epoch=60"}), 0));
  // Whether so few steps beat `register` is beside the point.
  Checkpoint trained = read_checkpoint(saved("a", "best"));
  trained.calibration.winner = Calibration::Winner::refined;
  write_checkpoint(saved("a", "best"), trained);
  ASSERT_TRUE(exits_with(voxwarp({"export", "-k", "logs/a", "-o", "model.safetensors"}), 0));
  const std::string bytes = read_file(folder / "model.safetensors");
  for (const std::string& word : {folder.path().string(), std::string("secret"),
                                  std::string("optimizer/"), std::string("environment")})
    EXPECT_EQ(bytes.find(word), std::string::npos) << word;
  EXPECT_TRUE(
      exits_with(train("b", {"-k", "model.safetensors"}), 2, {"an exported model", "--init_from"}));

  const auto usual = predict("logs/a", scans()[0], scans()[1], "own");
  EXPECT_LT(std::stod(usual.at("novelty")), 1);
  EXPECT_FALSE(mentions(usual.at("verdict"), {"unlike"}));
  predict("model.safetensors", scans()[0], scans()[1], "shared");
  EXPECT_TRUE(transform_in("shared") == transform_in("own"));

  // As large as the training scans and as bright, so that their headers give nothing away.
  const Grid own = read_image(scans()[0]).grid;
  Grid grid = own;
  grid.voxel_to_lps.offset = own.voxel_to_lps.offset - own.centre_lps();
  const auto grain = [](const Vec3& at) {
    return 1 + std::sin(0.9 * at.x) * std::sin(0.8 * at.y + 1) + std::sin(0.7 * at.z + 0.3 * at.x);
  };
  write_image(folder / "fixed.nii", drawn(grid, grain, bent(1)));
  write_image(folder / "moving.nii", drawn(grid, grain));
  EXPECT_TRUE(
      mentions(predict("model.safetensors", "fixed.nii", "moving.nii", "other").at("verdict"),
               {"unlike the training scans"}));
  ASSERT_TRUE(exits_with(voxwarp({"register", "-g", "", "--fixed", "fixed.nii", "--moving",
                                  "moving.nii", "--out", "plain"}),
                         0));
  EXPECT_TRUE(transform_in("other") == transform_in("plain"));
}

TEST_F(ModelReuse, FineTuningCrossesGridsAndLabelSetsAndKeepsNoPathOrTemplate) {
  const Arguments brief{"train.steps_per_epoch=3", "train.compare_pairs=0",
                        "dataset.align=template"};
  ASSERT_TRUE(exits_with(init_and_train("old", {"secret", "--max_voxels", "4096"}, brief), 0));
  // Fewer scans, in which label 1 is gone and 4 has become 9.
  std::vector<std::string> few = scans();
  few.resize(8);
  for (const std::string& file : few) {
    const fs::path name = fs::path(file).filename();
    Image label = read_label(folder / "secret/labels" / name);
    for (float& id : label.values) id = id == 1 ? 0 : id == 4 ? 9 : id;
    write_label(folder / "new/labels" / name, label);
    write_image(folder / "new/images" / name, read_image(file));
  }
  ASSERT_TRUE(exits_with(init_and_train("tuned", {"new", "--from", "logs/old"},
                                        brief + Arguments{"train.optimizer.learning_rate=0"}),
                         0, {"left fresh", "segmenter.bias for the ids 9"}));

  const Checkpoint old = read_checkpoint(saved("old", "best"));
  const Checkpoint tuned = read_checkpoint(saved("tuned", "best"));
  EXPECT_NE(to_string(*tuned.config.find("dataset")->find("image_shape")),
            to_string(*old.config.find("dataset")->find("image_shape")));
  ASSERT_EQ(tuned.model.size(), old.model.size());
  for (const auto& [name, array] : old.model) {
    if (name != "segmenter.weight" && name != "segmenter.bias") {
      EXPECT_EQ(tuned.model.at(name), array) << name;
    }
  }
  const std::vector<float>& before = old.model.at("segmenter.bias").values;
  const std::vector<float>& after = tuned.model.at("segmenter.bias").values;
  EXPECT_EQ(after, (std::vector{before[1], before[2], -1 - std::log(3.0F)}));
  EXPECT_NE(tuned.template_image->values, old.template_image->values);
  EXPECT_FALSE(mentions(to_string(tuned.config), {"secret"}));
  EXPECT_FALSE(mentions(to_string(tuned.config), {"logs/old"}));

  // Once it has a checkpoint, the run no longer needs the old one.
  fs::remove_all(run_folder("old"));
  EXPECT_TRUE(
      exits_with(run({"train", "-g", "", "-l", "tuned", "--resume", "--max_epochs", "2"}, here()),
                 0, {"continuing from"}));
}

}  // namespace
}  // namespace voxwarp::test
