#include "data/io/volume_file.h"
#include "data/metrics/metrics.h"
#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

/// Three bent balls as atlases, and a fourth to label.
class Segment : public testing::Test {
 protected:
  Segment() {
    for (int n = 0; n < 3; ++n) {
      const std::string name = "a" + std::to_string(n) + ".nii";
      const Grid grid = oblique({31 + n, 29, 27 - n});
      write_volume(place("atlases/images", name), drawn(grid, ball, bent(n - 1)));
      write_volume(place("atlases/labels", name), drawn(grid, halves, bent(n - 1)));
    }
    write_volume(folder / "scan.nii", drawn(grid_, ball, bent(1.5)));
  }

  static double halves(const Vec3& at) { return length(at) > 16 ? 0 : at.x > 0 ? 7 : 1002; }

  std::filesystem::path place(const std::string& parent, const std::string& name) const {
    create_directories(folder / parent);
    return folder / parent / name;
  }

  ProcessResult segment(const Arguments& more) const {
    return run(
        Arguments{"voxwarp", "segment", "--atlases", "atlases", "--gpu", "", "--out", "out"} + more,
        {folder.path()});
  }

  const TemporaryFolder folder;
  const Grid grid_ = oblique({29, 31, 25});
};

TEST_F(Segment, LabelsAScanLeavesOutAStrangerAndNamesTheVolumes) {
  const auto speckle = [](const Vec3& at) {
    return std::fmod(std::abs(std::sin(dot(at, {12.9, 78.2, 37.7}))) * 43758, 1);
  };
  write_volume(place("atlases/images", "0.nii"), drawn(grid_, speckle));
  write_volume(place("atlases/labels", "0.nii"), Image::filled(grid_, 7));
  write_file(folder / "names.csv", "id,name\n7,=left\n1002,right\n");
  ASSERT_TRUE(exits_with(segment({"--image", "scan.nii", "--names", "names.csv"}), 0,
                         {"the atlas 0 does not match"}));

  const Image truth = drawn(grid_, halves, bent(1.5));
  for (const LabelScore& score :
       score_labels(read_label({folder / "out/scan/label.nii.gz"}), truth, {{7, 1002}}))
    EXPECT_GT(score.dice.value(), 0.93);
  const ValueRange confidence = value_range(read_volume(folder / "out/scan/confidence.nii.gz"));
  EXPECT_EQ(confidence.high, 1);
  EXPECT_LT(confidence.low, 0.6);
  const Table volumes = read_table(folder / "out/volumes.csv");
  ASSERT_EQ(volumes.size(), 2);
  EXPECT_EQ(volumes[0].at("name"), "'=left");
  const double true_mm3 =
      1.8 * 2 * 2.3 * static_cast<double>(std::ranges::count(truth.values, 1002.0F));
  EXPECT_NEAR(std::stod(volumes[1].at("volume_mm3")) / true_mm3, 1, 0.05);
}

TEST_F(Segment, ResumesAndSharesScansBetweenReplicasToTheSameBytes) {
  const Arguments quick{"--stages", "rigid", "--image", "scan.nii"};
  ASSERT_TRUE(exits_with(segment(quick), 0));
  const auto written = last_write_time(folder / "out/scan/label.nii.gz");
  const Arguments both = quick + Arguments{"atlases/images/a0.nii"};
  EXPECT_TRUE(exits_with(segment(both), 2, {"--overwrite"}));
  ASSERT_TRUE(exits_with(segment(both + Arguments{"--resume"}), 0));
  EXPECT_EQ(last_write_time(folder / "out/scan/label.nii.gz"), written);
  const std::string volumes = read_file(folder / "out/volumes.csv");
  EXPECT_EQ(read_table(folder / "out/volumes.csv").size(), 4);
  ASSERT_TRUE(exits_with(segment(both + Arguments{"--overwrite", "--replicas", "2"}), 0));
  EXPECT_EQ(read_file(folder / "out/volumes.csv"), volumes);
}

TEST_F(Segment, NamesAnAtlasThatCannotVote) {
  write_volume(place("atlases/labels", "a1.nii"), Image::filled(grid_, 0.5));
  EXPECT_TRUE(exits_with(segment({"--image", "scan.nii"}), 2, {"a1.nii", "soft mask"}));
  std::filesystem::remove(folder / "atlases/labels/a1.nii");
  EXPECT_TRUE(exits_with(segment({"--image", "scan.nii"}), 2, {"a1.nii"}));
  EXPECT_FALSE(exists(folder / "out"));
}

}  // namespace
}  // namespace voxwarp::test
