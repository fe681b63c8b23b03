// The commands on pairs, series and groups of which some part is wrong, faint or missing.
#include <fmt/core.h>

#include <random>

#include "data/io/volume_file.h"
#include "tests/end_to_end/training.h"
#include "tests/engine/phantoms.h"

namespace voxwarp::test {
namespace {

class HardCases : public Training {
 protected:
  ProcessResult voxwarp(const std::string& command, const Arguments& more) const {
    return run(Arguments{"voxwarp", command, "--gpu", "", "--out", "out", "--overwrite"} + more,
               here());
  }
  Image noise() {
    return drawn(grid,
                 [&](const Vec3&) { return std::normal_distribution<double>(4, 1)(random_); });
  }
  void write_series(const std::vector<Image>& frames) const {
    Image series = Image::filled(grid, 0, static_cast<int>(frames.size()));
    for (std::size_t n = 0; n < series.values.size(); ++n)
      series.values[n] = frames[n % frames.size()].values[n / frames.size()];
    write_image(folder / "series.nii", series);
  }

  const Grid grid = oblique({33, 31, 27});
  const Arguments pair = {"--fixed", "f.nii", "--moving", "m.nii"};

 private:
  std::mt19937 random_{1};
};

TEST_F(HardCases, AFailedPairIsWrittenWithItsStagesAndEndsWithStatusThree) {
  write_image(folder / "m.nii", drawn(grid, ball));
  write_image(folder / "f.nii", drawn(grid, ball, bent(2)));
  write_image(folder / "noise.nii", noise());
  write_file(folder / "p.csv", "x,y,z\n0,0,0\n");
  write_file(folder / "q.csv", "x,y,z\n0,2,0\n");
  write_file(folder / "pairs.csv",
             "id,fixed,moving,fixed_points,moving_points\nbent,f.nii,m.nii,p.csv,q.csv\nnone,noise."
             "nii,m.nii,,\n");
  ASSERT_TRUE(exits_with(voxwarp("register", {"--pairs", "pairs.csv"}), 3,
                         {"none has failed", "same anatomy", "Failed: 1"}));
  EXPECT_TRUE(exists(folder / "out/none/transform.nii.gz") &&
              exists(folder / "out/none/affine.tfm"));
  const Table scores = read_table(folder / "out/metrics.csv");
  EXPECT_EQ(scores.at(0).at("verdict"), "ok");
  EXPECT_TRUE(scores.at(1).at("verdict").starts_with("failed: "));

  const Table stages = read_table(folder / "out/stages.csv");
  ASSERT_EQ(stages.size(), 10U);
  EXPECT_EQ(stages[4].at("stage") + stages[4].at("kept") + stages[9].at("kept"), "deformableyesno");
  EXPECT_NEAR(std::stod(stages[4].at("tre_mm")), std::stod(scores[0].at("tre_mm")), 1e-2);
  EXPECT_GT(std::stod(stages[4].at("agreement")), std::stod(stages[0].at("agreement")));
  EXPECT_TRUE(
      exits_with(voxwarp("register", pair + Arguments{"--stages", "rigid", "--smoothness", "2"}), 2,
                 {"smoothness", "deformable"}));
  EXPECT_TRUE(
      exits_with(voxwarp("register", pair + Arguments{"--smoothness", "0"}), 2, {"smoothness"}));
}

TEST_F(HardCases, TheExpectedErrorIsHighWhereTheTransformIsWrong) {
  const Map truth = [](const Vec3& at) { return at + Vec3{0, 5 / (1 + std::exp(-at.x / 2)), 0}; };
  write_image(folder / "m.nii", drawn(grid, ball));
  write_image(folder / "f.nii", drawn(grid, ball, truth));
  write_transform(folder / "same.tfm", Affine{});
  ASSERT_TRUE(
      exits_with(voxwarp("score", pair + Arguments{"--transform", "same.tfm", "--save", "error"}),
                 0, {"Expected error"}));
  const Image error = read_image(folder / "out/error.nii.gz");
  const auto at = [&](const Vec3& place) {
    return resample(error, {}, {{1, 1, 1}, Affine::translation(place)}).values[0];
  };
  EXPECT_GT(at({16, 0, 0}), 2.5);
  EXPECT_LT(at({16, 0, 0}), 10);
  EXPECT_LT(at({-16, 0, 0}), 0.6 * at({16, 0, 0}));

  ASSERT_TRUE(exits_with(voxwarp("register", pair + Arguments{"--save", "error"}), 0));
  EXPECT_LT(std::stod(read_table(folder / "out/metrics.csv").at(0).at("expected_error_mm")), 1.5);
}

TEST_F(HardCases, FramesOfASeriesThatCannotBePlacedStayWithTheirNeighbours) {
  const auto moved = [](double mm) { return Affine::translation({-mm, 0, 0}); };
  const auto inverted = [](const Vec3& at) { return 7 - ball(at); };
  write_series({noise(), drawn(grid, ball, moved(1)), drawn(grid, ball, moved(3)),
                Image::filled(grid), drawn(grid, inverted, moved(2)), drawn(grid, ball, moved(1))});
  ASSERT_TRUE(exits_with(voxwarp("register", {"--series", "series.nii"}), 0,
                         {"frame 0 has failed", "frame 3 has failed"}));
  const Table motion = read_table(folder / "out/motion.csv");
  const std::array wanted_mm{0, 0, 2, 2, 1, 0};
  for (std::size_t n = 0; n < wanted_mm.size(); ++n) {
    EXPECT_NEAR(std::stod(motion.at(n).at("shift_x_mm")), wanted_mm[n], 0.1) << n;
    EXPECT_EQ(motion[n].at("verdict") == "ok", n % 3 != 0) << n;
  }
  // Equal frames show no motion at all.
  EXPECT_NEAR(std::stod(motion[5].at("turn_y_degrees")), 0, 1e-6);
}

TEST_F(HardCases, ATemplateKeepsWhatFewScansShowAndStandsAsMostDo) {
  const Grid lower{{33, 31, 17}, grid.voxel_to_lps};
  Image turned = drawn(grid, ball);
  turned.grid.voxel_to_lps = Affine{Matrix3::rotation({1, 0, 0}, 2.5), {}} * grid.voxel_to_lps;
  const std::array scans{drawn(lower, ball), drawn(lower, ball, bent(0.5)),
                         drawn(lower, ball, bent(-0.5)), turned};
  Arguments arguments;
  for (std::size_t n = 0; n < scans.size(); ++n) {
    arguments.push_back(fmt::format("s{}.nii", n));
    write_image(folder / arguments.back(), scans[n]);
  }
  ASSERT_TRUE(exits_with(
      voxwarp("template", arguments + Arguments{"--set", "register={coarse_steps: 15, steps: 10}"}),
      0));
  const Image mean = read_image(folder / "out/template.nii.gz");
  // The last place lies above the short scans.
  for (const Vec3 place : {Vec3{-9, 4, -8}, Vec3{3, 11, 0}, Vec3{2, -5, 17}})
    EXPECT_NEAR(resample(mean, {}, {{1, 1, 1}, Affine::translation(place)}).values[0], ball(place),
                0.5);
}

TEST_F(HardCases, ATemplateSetsAScanOfSomethingElseAside) {
  write_image(folder / "a.nii", drawn(grid, ball));
  write_image(folder / "b.nii", drawn(grid, ball, bent(1)));
  write_image(folder / "c.nii", drawn(grid, ball, bent(-1)));
  write_image(folder / "other.nii", noise());
  ASSERT_TRUE(
      exits_with(voxwarp("template", {"a.nii", "b.nii", "c.nii", "other.nii", "--stages", "rigid"}),
                 0, {"other has failed", "Failed: 1"}));
  // The noise has a mean of 4 where the others are empty.
  EXPECT_LT(resample(read_image(folder / "out/template.nii.gz"), {},
                     {{1, 1, 1}, Affine::translation({20, 20, 10})})
                .values[0],
            0.3);
}

TEST_F(HardCases, ColourPicturesAreRegisteredAndWarpedInColour) {
  const Grid slice{{83, 71, 1}, {}};
  const auto stained = [&](const Vec3& tint, const Vec3& shift) {
    Image picture = Image::filled(slice, 0, 3);
    for_each_place(slice, [&](Index pixel, const Vec3& at) {
      for (int c = 0; c < 3; ++c)
        picture.values[3 * pixel + c] =
            static_cast<float>(std::round(250 - tint[c] * ball(at + shift - Vec3{41, 35, 0})));
    });
    return picture;
  };
  write_volume(folder / "f.jpg", stained({5, 30, 12}, {4, -3, 0}));
  write_volume(folder / "m.tif", stained({15, 20, 30}, {}));
  ASSERT_TRUE(exits_with(voxwarp("register", {"--fixed", "f.jpg", "--moving", "m.tif"}), 0));
  EXPECT_LT(
      length(read_transform(folder / "out/transform.nii.gz")(Vec3{40, 40, 0}) - Vec3{44, 37, 0}),
      0.3);
  ASSERT_TRUE(
      exits_with(run({"voxwarp", "warp", "-i", "m.tif", "-t", "out/transform.nii.gz"}, here()), 0));
  const Image warped = read_volume(folder / "warped.png");
  ASSERT_EQ(warped.channels, 3);
  EXPECT_NEAR(warped.at(40, 40, 0, 2), stained({15, 20, 30}, {4, -3, 0}).at(40, 40, 0, 2), 6);
  EXPECT_EQ(warped.at(82, 0, 0, 1), 250);
}

}  // namespace
}  // namespace voxwarp::test
