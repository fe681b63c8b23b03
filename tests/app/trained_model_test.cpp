// predict with what train saved.
#include <algorithm>
#include <csignal>
#include <set>

#include "data/io/volume_file.h"
#include "tests/app/scans.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

/// Its folder holds scan.nii and label.nii, whose ids the built-in data does not have.
class TrainedModel : public Training {
 protected:
  TrainedModel() {
    Image label = Image::filled(oblique_grid({21, 18, 15}, {9, 9, 12}, 10));
    fill_cube(label, {2, 3, 4}, 7, 17);
    fill_cube(label, {11, 6, 4}, 8, 53);
    write_volume(folder / "label.nii", label, VolumeKind::label);
    write_volume(folder / "scan.nii", volume_of(label.grid, ramp));
  }

  static Arguments predict_command(const Arguments& more) {
    return Arguments{"predict", "--gpu", "", "--ckpt_path", "logs/a"} + more;
  }
  ProcessResult predict(const Arguments& more) const { return run(predict_command(more), here()); }

  const Arguments pair_{"--moving", "scan.nii", "--fixed", "scan.nii", "--out", "out"};
};

TEST_F(TrainedModel, AFreshProcessMeasuresWhatValidationDid) {
  ASSERT_TRUE(exits_with(train("a"), 0));
  EXPECT_TRUE(mentions(read_file(run_folder("a") / "report.html"), {"4 of 4", "after epoch 4"}));
  fs::rename(saved("a", "ckpt-4"), folder / "alone.safetensors");
  const double validated = std::stod(metrics("a").back().at("metric/dice_binary"));
  fs::remove_all(run_folder("a"));
  ASSERT_TRUE(exits_with(predict({"-k", "alone", "--split", "valid", "-n", "b", "--no_nifti"}), 0));
  const Table overall = read_table(run_folder("b") / "test/metrics_stats_overall.csv");
  EXPECT_NEAR(std::stod(overall.at(1).at("label_binary_dice")), validated, 1e-5);
}

TEST_F(TrainedModel, AScanUnlikeTheTrainingScansGetsAWarning) {
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "1"}), 0));
  EXPECT_TRUE(exits_with(predict(pair_), 0, {"scan.nii is unlike the training images", "spacing"}));
}

TEST_F(TrainedModel, AConditionalModelGivesALabelWithItsIdsAndNoTransform) {
  ASSERT_TRUE(
      exits_with(train("a", {"--set", "train.method=conditional", "dataset.labels=[1]"}), 0));
  EXPECT_TRUE(exits_with(predict(pair_), 2, {"scan.nii has no label"}));
  const Arguments labelled =
      pair_ + Arguments{"--moving_label", "label.nii", "--fixed_label", "label.nii"};
  EXPECT_TRUE(exits_with(predict(labelled + Arguments{"--inverse"}), 2, {"no transform"}));
  ASSERT_TRUE(exits_with(predict(labelled), 0));
  EXPECT_FALSE(fs::exists(folder / "out/transform.nii.gz"));
  const std::vector<LabelId> ids = label_ids(read_label(folder / "out/warped_label.nii.gz"));
  EXPECT_FALSE(ids.empty());
  EXPECT_TRUE(std::ranges::includes(std::set{17, 53}, ids));
  EXPECT_EQ(read_table(folder / "out/metrics.csv").at(1).at("dice_before"), "1");
}

TEST_F(TrainedModel, AKilledBatchResumesToTheSameFiles) {
  ASSERT_TRUE(exits_with(train("a", {"--max_epochs", "1"}), 0));
  constexpr int kPairs = 12;
  std::string rows = "fixed,moving\n";
  for (int n = 0; n < kPairs; ++n) rows += "scan.nii,scan.nii\n";
  write_file(folder / "pairs.csv", rows);
  const Arguments batch{"--pairs", "pairs.csv", "--out", "out", "--resume"};
  Process first(predict_command(batch), here());
  ASSERT_TRUE(first.wait_until([&] { return fs::exists(folder / "out/pair_2"); }));
  first.send(SIGKILL);
  first.wait();
  ASSERT_TRUE(exits_with(predict(batch), 0, {"complete already"}));
  const Table table = read_table(folder / "out/metrics.csv");
  EXPECT_EQ(table.size(), kPairs);
  for (const auto& row : table) {
    EXPECT_TRUE(read_file(folder / "out" / row.at("pair") / "transform.nii.gz") ==
                read_file(folder / "out/pair_0/transform.nii.gz"));
  }
}

}  // namespace
}  // namespace voxwarp::test
