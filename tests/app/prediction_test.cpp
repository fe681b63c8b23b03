// What a prediction writes and measures, and how it treats a batch of pairs.
#include <fmt/core.h>

#include <set>

#include "app/program.h"
#include "data/io/paths.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "tests/app/known_field.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

std::set<std::string> visible_files(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (const std::string name = entry.path().filename(); name[0] != '.') names.insert(name);
  }
  return names;
}

TEST_F(KnownField, TheTransformAloneExplainsTheWarpedImageOfAnObliquePair) {
  const Grid fixed = oblique_grid({40, 48, 32}, {0.8, 1, 2.5}, 20, {5, -7, 11});
  Grid moving = oblique_grid({51, 45, 49}, {2.5, 3, 2.8}, -35, {30, 2, -9});
  std::swap(moving.voxel_to_lps.linear.columns[0], moving.voxel_to_lps.linear.columns[2]);
  moving.voxel_to_lps.offset = moving.voxel_to_lps.offset + Vec3{30, 2, -9} - moving.centre_lps();
  write_volume("m.nii", volume_of(moving, ramp));
  write_volume("f.nii", volume_of(fixed, ramp));
  placement_ = {oblique_grid({25, 27, 29}, {4, 4, 4}, 8, moving.centre_lps()),
                oblique_grid({25, 27, 29}, {4, 4, 4}, 0, fixed.centre_lps())};
  shift_at_ = [](Vec3 p) { return Vec3{0.05 * p.y - 1, -0.04 * p.z, 0.5 + 0.03 * p.x}; };
  ASSERT_EQ(predict({"--moving", "m.nii", "--fixed", "f.nii", "--out", "out"}), 0);

  const Image warped = read_image(fs::path("out/warped_image.nii.gz"));
  const Image field = read_field("out/transform.nii.gz");
  ASSERT_TRUE(same_grid(warped.grid, fixed) && same_grid(field.grid, fixed));
  double worst_mm = 0;
  double worst_value = 0;
  for_each_voxel(fixed, [&](Extent at, Vec3 lps) {
    const Vec3 p = placement_->fixed.lps_to_voxel()(lps);
    const Vec3 target = placement_->moving.voxel_to_lps(p + shift_at_(p));
    for (int axis = 0; axis < 3; ++axis) {
      worst_mm =
          std::max(worst_mm, std::abs((target - lps)[axis] - field.at(at.i, at.j, at.k, axis)));
    }
    worst_value = std::max(worst_value, std::abs(warped.at(at.i, at.j, at.k) - ramp(target)));
  });
  EXPECT_LT(worst_mm, 1e-3);
  EXPECT_LT(worst_value, 1e-4 * (value_range(warped).high - value_range(warped).low));
}

TEST_F(KnownField, AShearedFixedImageGetsAnOrthogonalGrid) {
  grid_.voxel_to_lps.linear.columns[1].x = 0.27;
  write_scans(grid_);
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_TRUE(same_grid(read_field("out/transform.nii.gz").grid, nearest_orthogonal(grid_)));
  EXPECT_GT(figure("dice"), 0.9);
}

TEST_F(KnownField, ScoresEachLabelByItsId) {
  for (const std::string name : {"ml.nii", "fl.nii"}) {
    Image label = read_label(fs::path(name));
    fill_cube(label, {name == "ml.nii" ? 20 : 0, 0, 0}, 2, 200);
    write_volume(name, label, VolumeKind::label);
  }
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_EQ(figure("label", 0), 17);
  EXPECT_EQ(figure("dice_before", 0), 0.5);
  EXPECT_EQ(figure("dice", 0), 1);
  EXPECT_EQ(figure("hd95_mm", 0), 0);
  EXPECT_NEAR(figure("correlation", 0), 1, 1e-6);
  EXPECT_EQ(figure("label", 1), 200);
  EXPECT_EQ(figure("dice", 1), 0);
  EXPECT_EQ(read_table("out/metrics.csv")[0].at("tre_mm"), "");

  shift_at_ = [](Vec3) { return Vec3::all(0.5); };
  ASSERT_EQ(predict_pair({"--overwrite"}), kExitNoMatch);
  const Image warped = read_label(fs::path("out/warped_label.nii.gz"));
  EXPECT_EQ(std::set(warped.values.begin(), warped.values.end()), (std::set<float>{0, 17, 200}));
}

TEST_F(KnownField, AStackStaysAStackAndAnAbsentMaskIsCounted) {
  for (const std::string name : {"ml.nii", "fl.nii"}) {
    Image stack = Image::filled(grid_, 0, 2);
    fill_cube(stack, {name == "ml.nii" ? 9 : 4, 5, 4}, 10, 0.75, 1);
    write_volume(name, stack);
  }
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_EQ(read_label(fs::path("out/warped_label.nii.gz")).values,
            read_label(fs::path("fl.nii")).values);
  EXPECT_EQ(read_table("out/metrics.csv")[0].at("dice"), "");
  EXPECT_EQ(figure("dice", 1), 1);
  EXPECT_TRUE(mentions(log_.text(), {"Dice: 1.000 (0.500 before)", "Absent labels: 1"}));
}

TEST_F(KnownField, LandmarksAreInMillimetresAndMoveWithTheImage) {
  write_file("m.csv", "x,y,z\n6,7,11\n");
  write_file("f.csv", "x,y,z\n6,7,9\n");
  const auto predict_shift = [&](double slices) {
    shift_at_ = [=](Vec3) { return Vec3{0, 0, slices}; };
    predict_pair({"--moving_points", "m.csv", "--fixed_points", "f.csv", "--points_space", "voxel1",
                  "--overwrite"});
  };
  predict_shift(-2);
  EXPECT_NEAR(figure("tre_mm"), 12, 1e-4);
  EXPECT_NEAR(std::stod(read_table("out/warped_points.csv")[0].at("error_mm")), 12, 1e-3);
  predict_shift(2);
  EXPECT_NEAR(figure("tre_before_mm"), 6, 1e-4);
  EXPECT_NEAR(figure("tre_mm"), 0, 1e-4);
  EXPECT_NEAR(std::stod(read_table("out/warped_points.csv")[0].at("z")), 9, 1e-3);

  write_file("f.csv", "1,1,1\n2,2,2\n");
  EXPECT_TRUE(fails_with([&] { predict_shift(2); }, {"f.csv has 2 points", "m.csv has 1"}));
}

TEST_F(KnownField, WritesTheInverseAndTheJacobianOnRequest) {
  shift_at_ = [](Vec3 p) { return -0.1 * (p - Vec3::all(9)); };
  ASSERT_EQ(predict_pair({"--inverse", "--save", "jacobian"}), kExitNoMatch);
  EXPECT_EQ(visible_files("out").size(), 7);
  const ValueRange range = value_range(read_image(fs::path("out/jacobian.nii.gz")));
  EXPECT_NEAR(range.low, 0.729, 1e-5);
  EXPECT_NEAR(range.high, 0.729, 1e-5);
  EXPECT_EQ(figure("folded_strict_percent"), 0);
  EXPECT_LT(figure("inverse_residual_voxels"), 0.1);
  EXPECT_NEAR(read_transform("out/inverse_transform.nii.gz")(Vec3{18, 9, 27}).x, 19, 1e-2);

  ASSERT_EQ(predict_pair({"--save", "transform", "--overwrite"}), kExitNoMatch);
  EXPECT_EQ(visible_files("out"),
            (std::set<std::string>{"metrics.csv", "report.html", "transform.nii.gz"}));
  EXPECT_TRUE(fails_with([&] { predict_pair({"--save", "all"}); }, {"--save", "jacobian"}));
}

TEST_F(KnownField, FoldsThatCentralDifferencesMissAreCaught) {
  shift_at_ = [](Vec3 p) { return Vec3{std::lround(p.x) % 2 == 0 ? 1.0 : -1.0, 0, 0}; };
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_EQ(figure("folded_percent"), 0);
  EXPECT_EQ(figure("folded_strict_percent"), 100);
}

TEST_F(KnownField, AZeroFieldIsAWarningAndANanIsAnError) {
  shift_at_ = [](Vec3) { return Vec3{}; };
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_TRUE(mentions(log_.text(), {"field is zero"}));
  shift_at_ = [](Vec3) { return Vec3::all(NAN); };
  EXPECT_TRUE(fails_with<RunError>([&] { predict_pair({"--overwrite"}); }, {"not finite"}));
  EXPECT_EQ(figure("dice"), 0.5);
  EXPECT_TRUE(fs::exists("out/transform.nii.gz"));
}

TEST_F(KnownField, ReplacesNothingThatItWasNotAskedTo) {
  write_file("out/notes.txt", "mine");
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_TRUE(fails_with([&] { predict_pair(); }, {"earlier results", "--overwrite"}));
  EXPECT_TRUE(fails_with(
      [&] {
        predict_pair({"--overwrite", "--moving", "out/warped_image.nii.gz", "--fixed", "f.nii"});
      },
      {"replace the input"}));
  EXPECT_TRUE(fails_with(
      [&] {
        predict_pair({"--overwrite", "--fixed", "typo.nii", "--moving", "m.nii"});
      },
      {"typo"}));
  EXPECT_EQ(figure("dice"), 1);
  EXPECT_TRUE(fs::exists("out/transform.nii.gz"));
  ASSERT_EQ(predict_pair({"--overwrite"}), 0);
  EXPECT_EQ(read_file("out/notes.txt"), "mine");

  write_file("out/config.yaml", "");
  fs::create_directory("out/save");
  EXPECT_TRUE(fails_with([&] { predict_pair({"--overwrite"}); }, {"training run"}));
}

TEST_F(KnownField, IsRefusedAFolderThatAnotherRunHasLocked) {
  const FolderLock other("out", "--out");
  EXPECT_TRUE(fails_with([&] { predict_pair({"--overwrite"}); },
                         {"another run is writing into out", "--out"}));
  EXPECT_EQ(registered_, 0);
  EXPECT_TRUE(fs::exists("out/.lock"));
}

TEST_F(KnownField, LocksItsFolderOnlyWhileItWorks) {
  write_file("out/.lock", "");  // As a killed run leaves it.
  bool was_locked = false;
  shift_at_ = [&](Vec3 voxel) {
    if (length(voxel) == 0) {
      was_locked = fails_with([] { const FolderLock other("out", "--out"); }, {"another run"});
    }
    return Vec3{5, 0, 0};
  };
  ASSERT_EQ(predict_pair(), 0);
  EXPECT_TRUE(was_locked);
  EXPECT_FALSE(fs::exists("out/.lock"));
}

TEST(FolderLock, RemovesAnEmptyFolderOnlyIfItMadeIt) {
  const TemporaryFolder parent;
  fs::create_directory(parent / "theirs");
  for (const char* name : {"theirs", "ours"}) const FolderLock lock(parent / name, "--out");
  EXPECT_EQ(visible_files(parent.path()), std::set<std::string>{"theirs"});
}

class PairsFile : public KnownField {
 protected:
  PairsFile() {
    std::string rows = "fixed,moving,fixed_label,moving_label\n";
    for (int n = 0; n < 5; ++n) {
      fs::copy("m.nii", fmt::format("m{}.nii", n));
      rows += fmt::format("f.nii,m{}.nii,fl.nii,ml.nii\n", n);
    }
    write_file("pairs.csv", rows);
  }

  int predict_all(std::vector<std::string> more = {}, int replicas = 1) {
    more.insert(more.begin(), {"--pairs", "pairs.csv", "--out", "out"});
    registered_ = 0;
    testing::internal::CaptureStderr();
    const std::shared_ptr<void> at_exit(
        nullptr, [this](void*) { errors_ = testing::internal::GetCapturedStderr(); });
    return predict(std::move(more), replicas);
  }

  std::string errors_;
};

TEST_F(PairsFile, EachPairIsDoneOnceOnAnyNumberOfReplicas) {
  for (const int replicas : {1, 2, 3, 6}) {
    ASSERT_EQ(predict_all({"--overwrite"}, replicas), 0);
    EXPECT_EQ(registered_, 5);
    const auto rows = read_table("out/metrics.csv");
    ASSERT_EQ(rows.size(), 5);
    for (int n = 0; n < 5; ++n) {
      EXPECT_EQ(rows[n].at("pair"), fmt::format("pair_{}", n));
      EXPECT_EQ(rows[n].at("dice_before"), "0.5");
    }
  }
}

TEST_F(PairsFile, ABadPairIsListedAndResumingDoesOnlyWhatIsMissing) {
  write_file("m1.nii", "not a scan");
  fs::remove("m3.nii");
  EXPECT_EQ(predict_all({}, 2), 1);
  EXPECT_TRUE(mentions(errors_, {"m1.nii", "m3.nii", "2 of 5 pairs failed: pair_1, pair_3"}));
  EXPECT_EQ(read_table("out/metrics.csv").size(), 3);
  EXPECT_TRUE(mentions(read_file("out/report.html"), {"pair_1, pair_3"}));

  for (const char* name : {"m1.nii", "m3.nii"}) {
    fs::copy("m.nii", name, fs::copy_options::overwrite_existing);
  }
  EXPECT_EQ(predict_all({"--resume"}), 0);
  EXPECT_EQ(registered_, 2);
  const std::string metrics = read_file("out/metrics.csv");
  EXPECT_EQ(predict_all({"--resume"}), 0);
  EXPECT_EQ(registered_, 0);
  EXPECT_EQ(read_file("out/metrics.csv"), metrics);
}

std::map<fs::path, std::string> content_of(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    files[entry] = entry.is_directory() ? "" : read_file(entry);
  }
  return files;
}

TEST_F(PairsFile, FinishedResultsOutliveInputsThatCannotBeRead) {
  ASSERT_EQ(predict_all(), 0);
  const auto finished = content_of("out");
  fs::rename("f.nii", "unmounted.nii");
  for (const char* flag : {"--resume", "--overwrite"}) {
    EXPECT_EQ(predict_all({flag}, 2), 1);
    EXPECT_TRUE(mentions(errors_, {"f.nii", "5 of 5 pairs failed"}));
    EXPECT_TRUE(content_of("out") == finished) << flag;
  }
  fs::rename("unmounted.nii", "f.nii");
  EXPECT_EQ(predict_all({"--resume"}), 0);
  EXPECT_EQ(registered_, 0);
}

TEST_F(PairsFile, AnOverwriteThatPartlyFailsMixesNoTableAndCanBeResumed) {
  ASSERT_EQ(predict_all(), 0);
  const auto earlier = content_of("out/pair_3");
  identity_ = "second";
  fs::rename("m3.nii", "away.nii");
  EXPECT_EQ(predict_all({"--overwrite"}), 1);
  EXPECT_TRUE(content_of("out/pair_3") == earlier);
  EXPECT_EQ(read_table("out/metrics.csv").size(), 4);
  fs::rename("away.nii", "m3.nii");
  EXPECT_EQ(predict_all({"--resume"}), 0);
  EXPECT_EQ(registered_, 1);
  EXPECT_EQ(read_table("out/metrics.csv").size(), 5);
}

TEST_F(PairsFile, ResumingRedoesWhatNoLongerHoldsAndRefusesAnotherModel) {
  ASSERT_EQ(predict_all(), 0);
  fs::remove("out/pair_0/transform.nii.gz");
  write_file("out/pair_2/.result.json", "{\"id\": ");
  write_volume("m4.nii", volume_of(grid_, ramp));
  EXPECT_EQ(predict_all({"--resume"}), 0);
  EXPECT_EQ(registered_, 3);
  EXPECT_EQ(predict_all({"--resume", "--inverse"}), 0);
  EXPECT_EQ(registered_, 5);
  identity_ = "second";
  EXPECT_TRUE(fails_with([&] { predict_all({"--resume"}); }, {"another model"}));
}

}  // namespace
}  // namespace voxwarp::test
