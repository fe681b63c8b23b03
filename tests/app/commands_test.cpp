// predict, warp and vis as a user runs them. The model is the one that DeepReg trained.
#include <fmt/core.h>

#include "data/io/volume_file.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "tests/app/scans.h"
#include "tests/support/messages.h"
#include "tests/support/numbers.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

fs::path deepreg_run() { return source_folder() / "tests/reference/deepreg_run"; }

/// Its folder holds m.nii.gz and f.nii.gz on unlike grids, with the labels ml.nii.gz and fl.nii.gz.
class Commands : public testing::Test {
 protected:
  Commands() {
    write_scan("m", oblique_grid({31, 27, 22}, {1.2, 1.5, 2}, -10, {4, 0, 2}));
    write_scan("f", fixed_grid_);
  }

  void write_scan(const std::string& name, const Grid& grid) {
    const auto radius = [&](Vec3 lps) { return length(lps - grid.centre_lps()); };
    write_volume(folder_ / (name + ".nii.gz"),
                 volume_of(grid, [&](Vec3 lps) { return 900 * std::cos(radius(lps) / 6); }));
    write_volume(
        folder_ / (name + "l.nii.gz"),
        volume_of(grid, [&](Vec3 lps) { return radius(lps) < 6    ? 53
                                               : radius(lps) < 12 ? 17
                                                                  : 0; }),
        VolumeKind::label);
  }

  ProcessResult voxwarp(const Arguments& arguments) {
    return run(Arguments{"voxwarp"} + arguments, {folder_.path()});
  }
  ProcessResult predict(const Arguments& more) {
    return voxwarp(Arguments{"predict", "-g", "", "-k", deepreg_run()} + more);
  }
  Image read(const fs::path& name) { return read_volume(folder_ / name); }

  const Arguments pair_{"--moving", "m.nii.gz", "--fixed", "f.nii.gz"};
  const Arguments labels_{"--moving_label", "ml.nii.gz", "--fixed_label", "fl.nii.gz"};
  const Grid fixed_grid_ = oblique_grid({35, 51, 33}, {1, 0.8, 1.3}, 20);
  TemporaryFolder folder_;
};

TEST_F(Commands, WarpReproducesWhatPredictWroteAndLabelsDoNotChangeTheTransform) {
  ASSERT_TRUE(exits_with(predict(pair_ + Arguments{"--out", "bare"}), 0));
  ASSERT_TRUE(exits_with(predict(pair_ + labels_ + Arguments{"--out", "out"}), 0, {"Dice"}));
  EXPECT_TRUE(read_file(folder_ / "bare/transform.nii.gz") ==
              read_file(folder_ / "out/transform.nii.gz"));
  EXPECT_TRUE(same_grid(read("out/warped_image.nii.gz").grid, fixed_grid_));
  EXPECT_EQ(label_ids(read("out/warped_label.nii.gz")), (std::vector<LabelId>{17, 53}));

  const Arguments warp{"warp", "--transform", "out/transform.nii.gz"};
  ASSERT_TRUE(
      exits_with(voxwarp(warp + Arguments{"-i", "ml.nii.gz", "--label", "-o", "l.nii"}), 0));
  EXPECT_TRUE(read("l.nii").values == read("out/warped_label.nii.gz").values);
  ASSERT_TRUE(exits_with(voxwarp(warp + Arguments{"-i", "m.nii.gz"}), 0));
  EXPECT_LT(relative_error(read("warped.nii.gz").values, read("out/warped_image.nii.gz").values),
            1e-5);
}

TEST_F(Commands, PredictNamesBadInput) {
  const Arguments good = pair_ + Arguments{"--out", "out"};
  const auto refuses = [&](const Arguments& more, std::initializer_list<std::string_view> parts) {
    return exits_with(predict(good + more), 2, parts);
  };
  EXPECT_TRUE(refuses({"--moving", "none.nii", "--fixed", "none.nii"}, {"none.nii"}));
  EXPECT_TRUE(refuses({"-k", "nowhere"}, {"no checkpoint", "nowhere"}));
  EXPECT_TRUE(refuses({"--set", "train.backbone.num_channel_initial=3"}, {"ckpt-20"}));
  EXPECT_TRUE(refuses({"--set", "dataset.fitt=resize"}, {"fitt"}));
  EXPECT_TRUE(refuses({"--split", "test"}, {"--split", "--moving"}));
  EXPECT_TRUE(refuses({"--save_png"}, {"--save_png", "--split"}));
  EXPECT_TRUE(exits_with(predict(pair_), 2, {"--out"}));
  EXPECT_TRUE(!fs::exists(folder_ / "out") || fs::is_empty(folder_ / "out"));
}

TEST_F(Commands, ASplitGetsDeepRegsFilesAndOurs) {
  for (const std::string name : {"m", "f"}) {
    write_file(folder_ / "scans/images" / (name + ".nii.gz"),
               read_file(folder_ / (name + ".nii.gz")));
    write_file(folder_ / "scans/labels" / (name + ".nii.gz"),
               read_file(folder_ / (name + "l.nii.gz")));
  }
  const Arguments split{"--split", "test", "--set", "dataset.test.dir=scans", "-n", "a", "-b",
                        "2",       "-gr",  "True"};
  ASSERT_TRUE(exits_with(predict(split + Arguments{"--save_png"}), 0));
  const fs::path test = folder_ / "logs/a/test";
  for (const char* name :
       {"pair_0_1/fixed_image.nii.gz", "pair_0_1/label_1/pred_fixed_label.nii.gz",
        "pair_0_1/ddf/depth15_ddf.png", "pair_0_1/label_0/moving_label/depth0_moving_label.png",
        "../prediction/pair_0_1/transform.nii.gz", "../prediction/report.html"}) {
    EXPECT_TRUE(fs::exists(test / name)) << name;
  }
  for (const char* name :
       {"metrics.csv", "metrics_stats_per_label.csv", "metrics_stats_overall.csv"}) {
    const std::string theirs = read_file(deepreg_run() / "test" / name);
    EXPECT_TRUE(read_file(test / name).starts_with(theirs.substr(0, theirs.find('\n') + 1)))
        << name;
  }
  EXPECT_TRUE(mentions(read_file(test / "metrics.csv"), {",\"[0, 1]\",0\n", ",\"[0, 1]\",1\n"}));

  ASSERT_TRUE(exits_with(voxwarp({"warp", "-i", test / "pair_0_1/moving_image.nii.gz", "-d",
                                  test / "pair_0_1/ddf.nii.gz"}),
                         0));
  EXPECT_LT(relative_error(read("warped.nii.gz").values,
                           read(test / "pair_0_1/pred_fixed_image.nii.gz").values),
            1e-4);

  EXPECT_TRUE(exits_with(predict(split), 2, {"earlier results"}));
  ASSERT_TRUE(exits_with(predict(split + Arguments{"--overwrite", "--no_nifti"}), 0));
  EXPECT_FALSE(fs::exists(test / "pair_0_1/ddf.nii.gz"));
  EXPECT_FALSE(fs::exists(test / "pair_0_1/ddf/depth15_ddf.png"));
}

TEST_F(Commands, WarpCarriesPointsWithTheImage) {
  Image field = Image::filled(fixed_grid_, 0, 3);
  for (std::size_t n = 0; n < field.values.size(); n += 3) field.values[n] = 4;
  write_field(folder_ / "t.nii.gz", field);
  write_file(folder_ / "p.csv", "x,y,z\n1,2,3\n");
  const Arguments warp{"warp", "-t", "t.nii.gz", "--points", "p.csv", "--points_space"};
  for (const auto& [space, x] : {std::pair{"lps", -3}, {"ras", 5}}) {
    ASSERT_TRUE(exits_with(voxwarp(warp + Arguments{space}), 0));
    EXPECT_NEAR(std::stod(read_table(folder_ / "warped_points.csv")[0].at("x")), x, 1e-3);
  }
  EXPECT_TRUE(exits_with(voxwarp(warp + Arguments{"voxel0"}), 2, {"--image"}));
  EXPECT_TRUE(
      exits_with(voxwarp({"warp", "-i", "m.nii.gz", "-d", "t.nii.gz"}), 2, {"--transform"}));
  EXPECT_TRUE(exits_with(voxwarp({"warp", "-i", "m.nii.gz", "-t", "t.nii.gz", "-o", "m.nii.gz"}), 2,
                         {"replace the input"}));
  EXPECT_TRUE(
      exits_with(voxwarp({"warp", "-i", "m.nii.gz", "-t", "t.nii.gz", "--points_space", "ras"}), 2,
                 {"give --points"}));
}

/// Each frame of our GIFs opens with a graphic control block that leaves it in place.
int count_frames(const std::string& gif) {
  int frames = 0;
  for (std::size_t at = 0; (at = gif.find("\x21\xf9\x04\x04", at)) != std::string::npos; ++at)
    ++frames;
  return gif.starts_with("GIF89a") && gif.ends_with(";") ? frames : -1;
}

TEST_F(Commands, VisDrawsInEveryMode) {
  write_volume(folder_ / "ddf.nii", Image::filled(fixed_grid_, 1.5, 3));
  const auto vis = [&](const char* mode, const char* images, const Arguments& more) {
    return voxwarp(Arguments{"vis", "-m", mode, "-i", images, "-s", "pictures"} + more);
  };
  const auto picture = [&](const char* name) { return read_file(folder_ / "pictures" / name); };
  ASSERT_TRUE(exits_with(vis("0", "m.nii.gz, f.nii.gz,", {}), 0));
  EXPECT_EQ(count_frames(picture("m.gif")), 22);
  ASSERT_TRUE(exits_with(
      vis("1", "f.nii.gz", {"--ddf-path", "ddf.nii", "--num-interval", "5", "--slice-inds", "3,9"}),
      0));
  EXPECT_EQ(count_frames(picture("f_slice_9.gif")), 5);
  ASSERT_TRUE(exits_with(vis("2", "m.nii.gz,f.nii.gz", {"--col-titles", "moving,fixed"}), 0));
  EXPECT_TRUE(picture("visualisation.png").starts_with("\x89PNG"));
  ASSERT_TRUE(exits_with(vis("3", "f.nii.gz,fl.nii.gz", {"--size", "1,2"}), 0));
  EXPECT_EQ(count_frames(picture("visualisation.gif")), 33);
  EXPECT_TRUE(exits_with(vis("0", "m.nii.gz", {"--fname", "a.gif"}), 0,
                         {"--fname has no effect with --mode 0"}));
  EXPECT_TRUE(exits_with(vis("2", "m.nii.gz", {"--slice-inds", "22"}), 2, {"0 to 21"}));
}

TEST_F(Commands, TheVersionNamesTheCommitAndTheLibraries) {
  EXPECT_TRUE(mentions(voxwarp({"--version"}).out, {"commit", "ITK", "oneDNN", "yaml-cpp"}));
}

TEST(DeepRegCheckpoint, GivesTheFieldThatDeepRegPredicted) {
  SKIP_WITHOUT_SHARED_DATA();
  const TemporaryFolder logs;
  ASSERT_TRUE(exits_with(run({"predict", "--gpu", "", "--ckpt_path", deepreg_run() / "save/ckpt-20",
                              "--split", "test", "--log_dir", logs.path(), "--exp_name", "a"},
                             {shared_folder() / "data/deepreg"}),
                         0));
  const fs::path field = "test/pair_0_1/ddf.nii.gz";
  EXPECT_LT(relative_error(read_volume(logs / "a" / field).values,
                           read_volume(deepreg_run() / field).values),
            1e-3);
}

}  // namespace
}  // namespace voxwarp::test
