// score, train --fold and compare.
#include <fmt/core.h>

#include <cmath>
#include <set>
#include <sstream>

#include "data/dataset/sample_data.h"
#include "data/statistics.h"
#include "tests/end_to_end/training.h"
#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

class Judging : public Training {
 protected:
  ProcessResult voxwarp(const Arguments& arguments) const {
    return run(Arguments{"voxwarp"} + arguments + Arguments{"--gpu", ""}, here());
  }

  /// The moving cube lies 3 voxels further along i.
  void write_cubes() const {
    for (const auto& [name, first] : {std::pair{"f", 4}, {"m", 7}}) {
      Image cube = Image::filled(grid);
      for (int n = 0; n < 8 * 8 * 8; ++n) cube.at(first + n % 8, 3 + n / 8 % 8, 2 + n / 64) = 5;
      write_image(folder / fmt::format("{}.nii", name), cube);
    }
    write_file(folder / "pairs.csv",
               "fixed,moving,fixed_label,moving_label\nf.nii,m.nii,f.nii,m.nii\nf.nii,m.nii,f.nii,"
               "m.nii\n");
  }

  Affine shift(double voxels) const {
    return Affine::translation(voxels * grid.voxel_to_lps.linear.columns[0]);
  }

  const Grid grid = oblique({19, 15, 13});
};

TEST_F(Judging, ScoreGivesTheOverlapOfKnownTransforms) {
  write_cubes();
  write_transform(folder / "theirs/pair_0/transform.nii.gz", Transform(shift(3)), grid);
  write_transform(folder / "theirs/pair_1/transform.nii.gz", Transform(shift(1)), grid);
  ASSERT_TRUE(exits_with(
      voxwarp({"score", "--pairs", "pairs.csv", "--transforms", "theirs", "--out", "a"}), 0));
  const Table rows = read_table(folder / "a/metrics.csv");
  EXPECT_EQ(rows.at(0).at("dice_before") + " " + rows[0].at("dice") + " " + rows.at(1).at("dice"),
            "0.625 1 0.75");
  EXPECT_EQ(rows[0].at("seconds"), "") << "it did not register them";
  EXPECT_TRUE(exists(folder / "a/report.html"));
  EXPECT_FALSE(exists(folder / "a/pair_0/transform.nii.gz"));

  write_transform(folder / "two.tfm", shift(2));
  ASSERT_TRUE(exits_with(voxwarp({"score", "--fixed", "f.nii", "--moving", "m.nii", "--fixed_label",
                                  "f.nii", "--moving_label", "m.nii", "--transform",
                                  "theirs/pair_1/transform.nii.gz", "two.tfm", "--out", "b"}),
                         0));
  EXPECT_EQ(read_table(folder / "b/metrics.csv").at(0).at("dice"), "1");
}

TEST_F(Judging, ScoreRefusesWhatItCannotScoreAndKeepsItsInputs) {
  write_cubes();
  write_transform(folder / "theirs/pair_0/transform.nii.gz", Transform(shift(3)), grid);
  const Arguments pairs{"score", "--pairs", "pairs.csv"};
  EXPECT_TRUE(exits_with(voxwarp(pairs + Arguments{"--out", "a"}), 2, {"no transform to score"}));
  EXPECT_TRUE(exits_with(voxwarp(pairs + Arguments{"--transforms", "nowhere", "--out", "a"}), 2,
                         {"nowhere is not a folder"}));
  EXPECT_TRUE(exits_with(voxwarp(pairs + Arguments{"--transforms", "theirs", "--out", "a"}), 1,
                         {"theirs/pair_1/transform.nii.gz"}));
  EXPECT_TRUE(exits_with(
      voxwarp(pairs + Arguments{"--transforms", "theirs", "--out", "theirs", "--overwrite"}), 2,
      {"replace the input"}));
  EXPECT_TRUE(exists(folder / "theirs/pair_0/transform.nii.gz"));
}

TEST_F(Judging, FoldsHoldOutEveryScanOnceAndSayWhich) {
  for (int n = 0; n < 7; ++n)
    write_image(folder / fmt::format("own/images/{}.nii", n), make_phantom(n, 0).image);
  const Arguments own{
      "--max_epochs",         "1", "--set", "dataset.train={dir: own}", "dataset.valid=null",
      "train.loss.label=null"};
  std::multiset<std::string> held_out;
  for (const std::string fold : {"1", "2", "3"}) {
    ASSERT_TRUE(exits_with(train(fold, own + Arguments{"--fold", fold + "/3"}), 0));
    std::istringstream lines(read_file(run_folder(fold) / "held_out.txt"));
    for (std::string line; std::getline(lines, line);) held_out.insert(line);
  }
  EXPECT_EQ(held_out.size(), 7U);
  for (int n = 0; n < 7; ++n) EXPECT_EQ(held_out.count(fmt::format("own/images/{}.nii", n)), 1U);
  ASSERT_TRUE(exits_with(train("share", own + Arguments{"dataset.valid.fraction=0.3"}), 0));
  EXPECT_EQ(std::ranges::count(read_file(run_folder("share") / "held_out.txt"), '\n'), 2);

  EXPECT_TRUE(exits_with(train("2", own + Arguments{"--resume"}), 0, {"nothing left to train"}));
  EXPECT_TRUE(exits_with(train("leak", own + Arguments{"--fold", "2/3", "--init_from", "logs/1"}),
                         2, {"trained on the scans that fold 2/3"}));
  for (const char* wrong : {"0/3", "4/3", "1/1", "2", "a/b"})
    EXPECT_TRUE(exits_with(train("wrong", own + Arguments{"--fold", wrong}), 2, {"--fold", "K/N"}));
  EXPECT_TRUE(exits_with(train("wrong", own + Arguments{"--fold", "1/4"}), 2,
                         {"at least 8", "fewer folds"}));

  // With other scans in the folder, a fold would be of other scans.
  for (int n = 7; n < 12; ++n)
    write_image(folder / fmt::format("own/images/{}.nii", n), make_phantom(n, 0).image);
  EXPECT_TRUE(exits_with(voxwarp({"compare", "logs/1", "--out", "c"}), 2,
                         {"training data of logs/1 has changed"}));
}

TEST_F(Judging, CompareGivesThePairedDifferencesOfWhatPredictScores) {
  ASSERT_TRUE(exits_with(train("short", {"--set", "train.epochs=1"}), 0));
  ASSERT_TRUE(exits_with(train("<b>", {"--set", "train.loss.image.name=mind"}), 0));
  ASSERT_TRUE(exits_with(voxwarp({"compare", "logs/short", "logs/<b>", "--out", "c"}), 0,
                         {"against logs/short"}));
  std::map<std::string, double> by_pair;
  for (const auto& [name, sign] : {std::pair{"short", -1}, {"<b>", 1}}) {
    ASSERT_TRUE(exits_with(voxwarp({"predict", "-k", run_folder(name), "--split", "valid",
                                    "--log_dir", "p", "--exp_name", name}),
                           0));
    const Table rows = read_table(folder / "p" / name / "prediction/metrics.csv");
    for (const auto& row : rows) {
      const auto labels = std::ranges::count(rows, row.at("pair"),
                                             [](const auto& other) { return other.at("pair"); });
      by_pair[row.at("pair")] += sign * std::stod(row.at("dice")) / static_cast<double>(labels);
    }
  }
  std::vector<double> values;
  values.reserve(by_pair.size());
  for (const auto& entry : by_pair) values.push_back(entry.second);
  const Statistics differences(values);
  const Table table = read_table(folder / "c/compare.csv");
  const auto row =
      *std::ranges::find(table, "logs/<b>", [](const auto& own) { return own.at("run"); });
  EXPECT_EQ(row.at("metric") + " " + row.at("baseline"), "dice logs/short");
  EXPECT_NEAR(std::stod(row.at("difference")), differences.mean(), 1e-6);
  EXPECT_NEAR(std::stod(row.at("ci_high")), differences.mean() + differences.margin_of_error(),
              1e-5);

  const std::string page = read_file(folder / "c/report.html");
  EXPECT_TRUE(mentions(
      page,
      {"logs/&lt;b&gt;", "<td>train.loss.image.name</td><td>lncc</td><td>mind</td>", "polyline"}));
  EXPECT_FALSE(mentions(page, {"train.optimizer"}));
  EXPECT_TRUE(exits_with(voxwarp({"compare", "logs/short", "--out", "c"}), 2, {"--overwrite"}));
  EXPECT_TRUE(exits_with(voxwarp({"compare", "logs/short", "--out", "logs/short", "--overwrite"}),
                         2, {"another command"}));
  EXPECT_TRUE(exits_with(voxwarp({"compare", "p", "--out", "d"}), 2, {"give the folder of a run"}));
}

TEST(MarginOfError, IsStudentsAsTablesHaveIt) {
  EXPECT_NEAR(Statistics({0, 2}).margin_of_error(), 12.706, 1e-3);
  EXPECT_NEAR(Statistics({1, 2, 3, 4, 5}).margin_of_error(), 2.776 * std::sqrt(0.5), 1e-3);
  EXPECT_TRUE(std::isnan(Statistics({1}).margin_of_error()));
}

}  // namespace
}  // namespace voxwarp::test
