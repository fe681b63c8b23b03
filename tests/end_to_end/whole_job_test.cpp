// The commands of a whole registration job: stages, matrices, chains, channels, series and
// templates.
#include <fmt/core.h>

#include <numbers>

#include "data/io/volume_file.h"
#include "tests/end_to_end/training.h"
#include "tests/engine/phantoms.h"

namespace voxwarp::test {
namespace {

class WholeJob : public Training {
 protected:
  WholeJob() {
    write_image(folder / "f.nii", drawn(grid, ball, truth));
    write_image(folder / "m.nii", drawn(grid, ball));
  }

  ProcessResult voxwarp(const Arguments& arguments) const {
    return run(Arguments{"voxwarp"} + arguments, here());
  }
  ProcessResult register_with(const Arguments& more) const {
    return voxwarp(Arguments{"register", "--gpu", "", "--out", "out", "--overwrite"} + more);
  }
  Transform read(const std::string& name) const { return read_transform(folder / name); }

  const Grid grid = oblique({33, 31, 27});
  const Affine truth{Matrix3::rotation({0.3, -0.2, 1}, 0.2), {3, -2, 2}};
  const Arguments pair = {"--fixed", "f.nii", "--moving", "m.nii"};
};

TEST_F(WholeJob, ARigidResultIsAMatrixThatStartsAnotherStage) {
  ASSERT_TRUE(exits_with(register_with(pair + Arguments{"--stages", "Rigid"}), 0, {"Doubtful: 0"}));
  EXPECT_LT(error_mm(read("out/affine.tfm"), truth, grid), 0.1);
  EXPECT_LT(
      error_mm(read("out/transform.nii.gz"), read("out/affine.tfm").as_affine().value(), grid),
      1e-4);
  EXPECT_EQ(read_table(folder / "out/metrics.csv").at(0).at("verdict"), "ok");

  std::filesystem::rename(folder / "out/affine.tfm", folder / "rigid.tfm");
  ASSERT_TRUE(exits_with(
      register_with(pair + Arguments{"--stages", "deformable", "--initial", "rigid.tfm"}), 0));
  EXPECT_FALSE(exists(folder / "out/affine.tfm"));
  EXPECT_GT(std::stod(read_table(folder / "out/metrics.csv").at(0).at("correlation_before")), 0.99);
  EXPECT_LT(error_mm(read("out/transform.nii.gz"), truth, grid), 0.3);
  EXPECT_TRUE(exits_with(register_with(pair + Arguments{"--stages", "affine,rigid"}), 2,
                         {"in that order"}));
}

TEST_F(WholeJob, ADoubtfulPairIsNamedEverywhereAndShownFirst) {
  write_image(folder / "bent.nii", drawn(grid, ball, [](const Vec3& at) {
                return at + Vec3{0, 0, at.x > -3 ? 16.0 : 0.0};
              }));
  write_file(folder / "pairs.csv", "id,fixed,moving\nsame,m.nii,m.nii\nuntouched,bent.nii,m.nii\n");
  EXPECT_TRUE(exits_with(
      register_with({"--pairs", "pairs.csv", "--set", "register={steps: 0, affine_steps: 0}"}), 0,
      {"untouched is doubtful: misplaced in parts", "try masks", "Doubtful: 1"}));
  EXPECT_EQ(read_table(folder / "out/metrics.csv").at(1).at("verdict"),
            "doubtful: misplaced in parts");
  const std::string page = read_file(folder / "out/report.html");
  EXPECT_LT(page.find("<span>untouched"), page.find("<span>same"));

  write_file(folder / "pairs.csv", "id,fixed,moving\nsame,m.nii,m.nii\n");
  EXPECT_TRUE(exits_with(register_with({"--pairs", "pairs.csv", "--stages", "rigid"}), 0,
                         {"1 other pair", "untouched"}));
}

TEST_F(WholeJob, AChainIsAppliedInOrderAndInverted) {
  const Affine shift = Affine::translation({4, 0, -2});
  write_transform(folder / "a.tfm", truth);
  write_transform(folder / "b.nii", Transform(shift), oblique({61, 59, 51}));
  ASSERT_TRUE(
      exits_with(voxwarp({"warp", "-i", "m.nii", "-t", "a.tfm", "-t", "b.nii", "-r", "f.nii",
                          "--interpolation", "cubic", "--fill", "-7", "-o", "w.nii"}),
                 0));
  const Image warped = read_image(folder / "w.nii");
  EXPECT_NEAR(warped.at(14, 17, 12), ball(shift(truth(grid.voxel_to_lps({14, 17, 12})))), 0.01);
  EXPECT_EQ(value_range(warped).low, -7);
  EXPECT_TRUE(exits_with(voxwarp({"warp", "-i", "m.nii", "-t", "a.tfm"}), 2, {"--reference"}));

  ASSERT_TRUE(exits_with(
      voxwarp({"transform", "a.tfm", "b.nii", "--invert", "-r", "m.nii", "-o", "back.nii"}), 0));
  EXPECT_LT(error_mm(read("back.nii"), (shift * truth).inverse(), grid), 1e-3);
  EXPECT_TRUE(exits_with(voxwarp({"transform", "b.nii", "-o", "no.tfm"}), 2, {"is not linear"}));
}

TEST_F(WholeJob, ChannelsServeRegisterTrainAndPredict) {
  // The first channel is blind to the shift, and the second lies on a grid of its own.
  const Affine shift = Affine::translation({0, 3, 0});
  const auto stripes = [](const Vec3& at) { return std::sin(0.3 * at.x) + std::sin(0.3 * at.z); };
  write_image(folder / "stripes.nii", drawn(grid, stripes));
  write_image(folder / "f2.nii", drawn(oblique({37, 35, 31}), ball, shift));
  const Arguments both = {"--fixed",     "stripes.nii", "f2.nii", "--moving",
                          "stripes.nii", "--moving",    "m.nii"};
  ASSERT_TRUE(exits_with(register_with(both + Arguments{"--stages", "rigid"}), 0));
  EXPECT_LT(error_mm(read("out/affine.tfm"), shift, grid), 0.3);
  EXPECT_TRUE(exits_with(register_with(pair + Arguments{"--moving", "f2.nii"}), 2, {"channels"}));

  write_file(folder / "pairs.csv",
             "fixed,Fixed 2,moving,moving_2\nstripes.nii,f2.nii,stripes.nii,m.nii\n");
  ASSERT_TRUE(exits_with(train("a", {"--set", "dataset.train={pairs: pairs.csv, labeled: false}",
                                     "dataset.valid.dir=''", "train.epochs=1"}),
                         0));
  const Arguments predict = {"predict", "-k", "logs/a", "--gpu", "", "--out", "p"};
  EXPECT_TRUE(exits_with(voxwarp(predict + pair), 2, {"1 channel", "takes 2"}));
  ASSERT_TRUE(exits_with(voxwarp(predict + both), 0));
  EXPECT_EQ(read_volume(folder / "p/warped_image.nii.gz").channels, 2);
}

TEST_F(WholeJob, PointsSteerOnlyWhenAskedTo) {
  // The images say that nothing moves.
  write_file(folder / "f.csv", "10,0,3\n-9,4,8\n2,-12,-5\n0,11,-9\n");
  write_file(folder / "m.csv", "13,0,3\n-6,4,8\n5,-12,-5\n3,11,-9\n");
  const auto error_with = [&](const Arguments& more) {
    EXPECT_TRUE(
        exits_with(register_with(Arguments{"--fixed", "m.nii", "--moving", "m.nii",
                                           "--fixed_points", "f.csv", "--moving_points", "m.csv"} +
                                 more),
                   0));
    return std::stod(read_table(folder / "out/metrics.csv").at(0).at("tre_mm"));
  };
  EXPECT_GT(error_with({}), 2.7);
  EXPECT_LT(error_with({"--guide", "points"}), 0.5);
  EXPECT_NE(read_file(folder / "out/report.html").find("\"afterPoints\":[["), std::string::npos);
  EXPECT_TRUE(exits_with(register_with(pair + Arguments{"--guide", "labels"}), 2, {"no label"}));
}

TEST_F(WholeJob, SlicesTrainAndPredictWithinTheirPlane) {
  const Grid slice{{33, 31, 1}, {Matrix3::diagonal({1.8, 2, 1}), {-29, -30, 0}}, 2};
  for (int n = 0; n < 4; ++n)
    write_image(folder / fmt::format("slices/images/{}.nii", n),
                drawn(slice, ball, Affine::translation({1.0 * n, -1.0 * n, 0})));
  const ProcessResult config = voxwarp({"init", "slices"});
  ASSERT_TRUE(exits_with(config, 0));
  write_file(folder / "tiny.yaml", config.out);
  ASSERT_TRUE(exits_with(train("a", {"--set", "train.epochs=1", "train.steps_per_epoch=200"}), 0));
  ASSERT_TRUE(
      exits_with(voxwarp({"predict", "-k", "logs/a", "--gpu", "", "--fixed", "slices/images/3.nii",
                          "--moving", "slices/images/0.nii", "--out", "p"}),
                 0));
  EXPECT_EQ(read_volume(folder / "p/transform.nii.gz").channels, 2);
  EXPECT_LT(error_mm(read("p/transform.nii.gz"), Affine::translation({3, -3, 0}), slice), 0.6);
}

TEST_F(WholeJob, ASeriesIsCorrectedAndKeepsItsRepetitionTime) {
  constexpr double kDegree = std::numbers::pi / 180;
  const std::vector<Affine> motions{{Matrix3::rotation({1, 0, 0}, 2 * kDegree), {0.7, 0, -1.2}},
                                    {},
                                    {Matrix3::rotation({0, 0, 1}, -3 * kDegree), {0, 1.5, 0}}};
  Image series = Image::filled(grid, 0, 3);
  series.timing = {2500, 0, Timing::Unit::milliseconds};
  for (int frame = 0; frame < 3; ++frame) {
    for_each_place(grid, [&](Index voxel, const Vec3& at) {
      series.values[3 * voxel + frame] = static_cast<float>(ball(motions[frame].inverse()(at)));
    });
  }
  write_image(folder / "bold.nii", series);
  ASSERT_TRUE(exits_with(register_with({"--series", "bold.nii", "--reference_frame", "1"}), 0));
  const Table motion = read_table(folder / "out/motion.csv");
  // Half a degree is a tenth of a voxel at the rim of this small ball.
  EXPECT_NEAR(std::stod(motion.at(0).at("turn_x_degrees")), 2, 0.5);
  EXPECT_NEAR(std::stod(motion.at(0).at("shift_z_mm")), -1.2, 0.1);
  EXPECT_NEAR(std::stod(motion.at(2).at("turn_z_degrees")), -3, 0.5);
  EXPECT_NEAR(std::stod(motion.at(2).at("framewise_displacement_mm")), 1.5 + 50 * 3 * kDegree, 1);
  EXPECT_LT(error_mm(read("out/frame_0002/affine.tfm"), motions[2], grid), 0.2);
  const Image corrected = read_volume(folder / "out/corrected.nii.gz");
  EXPECT_NEAR(corrected.at(14, 17, 12, 0), corrected.at(14, 17, 12, 1), 0.03);

  ASSERT_TRUE(exits_with(voxwarp({"warp", "-i", "out/corrected.nii.gz", "-t",
                                  "out/frame_0001/affine.tfm", "-r", "f.nii", "-o", "w.nii"}),
                         0));
  EXPECT_EQ(read_volume(folder / "w.nii").timing.step, 2500);
  EXPECT_EQ(read_volume(folder / "w.nii").timing.unit, Timing::Unit::milliseconds);
  EXPECT_TRUE(exits_with(register_with({"--series", "bold.nii", "--reference_frame", "3"}), 2,
                         {"frames 0 to 2"}));
  EXPECT_TRUE(exits_with(register_with({"--series", "bold.nii", "--inverse"}), 2, {"--inverse"}));
}

TEST_F(WholeJob, ATemplateHasTheMeanShapeWhateverTheOrder) {
  const Grid small{
      {23, 21, 19},
      Affine{Matrix3::diagonal(Vec3::all(1.4)), {}} * oblique({23, 21, 19}).voxel_to_lps};
  const std::array<Map, 3> shapes{bent(2), bent(-2),
                                  Affine{Matrix3::diagonal({1.1, 1, 0.9}), {3, 0, 0}}};
  for (std::size_t n = 0; n < shapes.size(); ++n)
    write_image(folder / fmt::format("s{}/t1.nii", n), drawn(small, ball, shapes[n]));
  const Arguments command = {"template", "--gpu", "", "--set",
                             "register={coarse_steps: 15, steps: 10, detail_steps: 0}"};
  ASSERT_TRUE(exits_with(
      voxwarp(command + Arguments{"--out", "a", "s0/t1.nii", "s1/t1.nii", "s2/t1.nii"}), 0));
  ASSERT_TRUE(exits_with(
      voxwarp(command + Arguments{"--out", "b", "s2/t1.nii", "s0/t1.nii", "s1/t1.nii"}), 0));
  EXPECT_TRUE(read_file(folder / "a/template.nii.gz") == read_file(folder / "b/template.nii.gz"));
  const std::array to{read("a/s0_t1/transform.nii.gz"), read("a/s1_t1/transform.nii.gz"),
                      read("a/s2_t1/transform.nii.gz")};
  const Map mean = [&](const Vec3& at) { return (1.0 / 3) * (to[0](at) + to[1](at) + to[2](at)); };
  EXPECT_LT(error_mm({}, mean, small), 0.15);
  // Each point of the template leads to the same tissue in every scan.
  const Map tissue_in_first = [&](const Vec3& at) { return shapes[0](to[0](at)); };
  double apart = 0;
  for (const Vec3& at : {Vec3{}, Vec3{8, -5, 3}, Vec3{-7, 9, -6}})
    apart += length(shapes[1](to[1](at)) - tissue_in_first(at)) / 3;
  EXPECT_LT(apart, 1);
  EXPECT_TRUE(exists(folder / "a/report.html") && exists(folder / "a/s1_t1/warped_image.nii.gz"));
  EXPECT_TRUE(exits_with(voxwarp(command + Arguments{"--out", "a", "s0/t1.nii", "s1/t1.nii"}), 2,
                         {"--overwrite"}));
}

TEST_F(WholeJob, IdsOfAnySizeSurviveEveryCommand) {
  Image label = drawn(grid, [](const Vec3& at) {
    return length(at) > 18 ? 0 : at.x > 4 ? 1 : at.y > 0 ? 2 : 3;
  });
  label.large_ids = {7, 500'000'001, 4'000'000'002};
  write_label(folder / "l.nii", label);
  write_transform(folder / "same.tfm", Affine{});
  ASSERT_TRUE(exits_with(
      voxwarp({"warp", "-i", "l.nii", "--label", "-t", "same.tfm", "-r", "l.nii", "-o", "w.nrrd"}),
      0));
  EXPECT_EQ(label_ids(read_label(folder / "w.nrrd")), label.large_ids);
  EXPECT_EQ(read_label(folder / "w.nrrd").values, label.values);

  write_file(folder / "pairs.csv",
             "fixed,moving,fixed_label,moving_label\nm.nii,m.nii,l.nii,w.nrrd\n");
  ASSERT_TRUE(exits_with(train("a", {"--set", "dataset.train={pairs: pairs.csv}",
                                     "dataset.valid.dir=''", "train.epochs=1"}),
                         0));
  EXPECT_NE(read_file(run_folder("a") / "config.yaml").find("[7, 500000001, 4000000002]"),
            std::string::npos);
  ASSERT_TRUE(exits_with(
      voxwarp({"predict", "-k", "logs/a", "--gpu", "", "--pairs", "pairs.csv", "--out", "p"}), 0));
  EXPECT_EQ(read_table(folder / "p/metrics.csv").at(2).at("label"), "4000000002");
  EXPECT_GT(std::stod(read_table(folder / "p/metrics.csv").at(2).at("dice")), 0.8);
  EXPECT_EQ(label_ids(read_label(folder / "p/pair_0/warped_label.nii.gz")), label.large_ids);
}

TEST_F(WholeJob, PointsKeepTheirColumnsAndOneOutsideIsNamed) {
  write_transform(folder / "t.nii", Transform(Affine::translation({1, 0, 0})), grid);
  write_file(folder / "p.csv", "name,x,y,z\n=apex,2,3,4\ntotal,900,3,4\n");
  EXPECT_TRUE(exits_with(voxwarp({"warp", "--points", "p.csv", "-t", "t.nii", "-o", "o.csv"}), 0,
                         {"point 2 (total)"}));
  const auto first = read_table(folder / "o.csv").at(0);
  EXPECT_EQ(first.at("name"), "'=apex");
  EXPECT_NEAR(std::stod(first.at("x")), 1, 1e-3);
}

}  // namespace
}  // namespace voxwarp::test
