#include "data/io/pairs_file.h"
#include "data/io/points_file.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::fails_with;
using test::mentions;

std::string utf16(std::string_view latin1) {
  std::string bytes = "\xff\xfe";
  for (const char c : latin1) bytes += {c, '\0'};
  return bytes;
}

class CsvFiles : public testing::Test {
 protected:
  std::vector<PairFiles> pairs(const std::string& text) const {
    test::write_file(folder / "pairs.csv", text);
    return read_pairs(folder / "pairs.csv");
  }
  std::vector<Vec3> points(const std::string& text, PointSpace space = PointSpace::lps) const {
    test::write_file(folder / "points.csv", text);
    return read_points(folder / "points.csv", space, grid).points_lps;
  }

  const test::TemporaryFolder folder;
  const test::CapturedLog log;
  const Grid grid{{10, 10, 10}, {Matrix3::diagonal({2, 2, 3}), {-10, -10, -10}}};
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a hexadecimal escape must end its literal.
TEST_F(CsvFiles, PairsHoweverTheyWereSaved) {
  for (const std::string& text : std::vector<std::string>{
           "fixed,moving,fixed_label\nscans/é 1.nii,b.nii,l.nii\nb.nii,/c.nii,\n",
           "\xef\xbb\xbf"
           "Fixed;Moving;Fixed Label\r\nscans/é 1.nii;b.nii;l.nii\r\n;;\r\nb.nii;/c.nii",
           "Pairs, fixed and moving\n\nMOVING , FIXED-LABEL , FIXED,,\nb.nii , l.nii, \"scans/é "
           "1.nii\"\n/c.nii,,b.nii",
           "sep=|\rfixed_image|MovingImage|FixedLabel\rscans\\é "
           "1.nii|b.nii|l.nii\rb.nii|/c.nii|\r",
           ",fixed,moving,fixed_label\n0,scans/é 1.nii,b.nii,l.nii\n1,b.nii,/c.nii,\n",
           utf16("fixed\tmoving\tfixed_label\nscans/\xe9 1.nii\tb.nii\tl.nii\nb.nii\t/c.nii\n")}) {
    SCOPED_TRACE(text);
    const std::vector<PairFiles> read = pairs(text);
    ASSERT_EQ(read.size(), 2U);
    EXPECT_EQ(read[0].fixed, (ScanFiles{folder / "scans/é 1.nii", folder / "l.nii"}));
    EXPECT_EQ(read[0].moving, ScanFiles{folder / "b.nii"});
    EXPECT_EQ(read[1].fixed, ScanFiles{folder / "b.nii"});
    EXPECT_EQ(read[1].moving.image.path, "/c.nii");
    EXPECT_EQ(read[1].id, "pair_1");
  }
  EXPECT_EQ(log.text(), "");
}
// NOLINTEND(bugprone-suspicious-missing-comma)

TEST_F(CsvFiles, AnEncodingIsNeverGuessedAndUtf16MayBeBigEndian) {
  EXPECT_TRUE(fails_with([&] { pairs("id,fixed,moving\n\x8a\x80,a,b"); },
                         {"pairs.csv:2", "not in the encoding UTF-8", "CSV UTF-8"}));
  std::string swapped = utf16("id,fixed,moving\n\xe9,a,b");
  for (std::size_t n = 0; n < swapped.size(); n += 2) std::swap(swapped[n], swapped[n + 1]);
  EXPECT_EQ(pairs(swapped).at(0).id, "é");
}

TEST_F(CsvFiles, QuotesIdsAndColumnsOfTheUsersOwn) {
  const PairFiles pair =
      pairs(
          "id,fixed,moving,age,moving_points,moving_mask\n007,\"a,\"\"1\"\";.nii\",b,\"6\n1\",p,m")
          .at(0);
  EXPECT_EQ(pair.id, "007");
  EXPECT_EQ(pair.fixed.image.path, folder / "a,\"1\";.nii");
  EXPECT_EQ(pair.moving, (ScanFiles{folder / "b", {}, folder / "m", folder / "p"}));
  EXPECT_TRUE(mentions(log.text(), {"column age is not used"}));
}

TEST_F(CsvFiles, BadPairsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {"a.nii,b.nii\n", "no header with the columns fixed and moving"},
      {"fixed,moving\n", "no pairs"},
      {"fixed,moving,fixed_lable\na,b,c", "did you mean fixed_label"},
      {"fixed,moving,Fixed\na,b,c", "two columns fixed"},
      {"fixed,moving\n\na,\n", "pairs.csv:3: this row names no moving image"},
      {"fixed,moving\na,1.nii,b\n", "pairs.csv:2: this row has 3 cells"},
      {"id,fixed,moving\nA,a,b\na,a,b", "pairs.csv:3: the id a is also on line 2"},
      {"id,fixed,moving\n../up,a,b", "cannot be the name"},
      {"id,fixed,moving\nReport.html,a,b", "pairs.csv:2: the id Report.html is the name of one of"},
      {std::string("PK\3\4\0\0", 6), "not a text file"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(fails_with([&] { pairs(entry.first); }, {"pairs.csv", entry.second}));
  }
}

TEST_F(CsvFiles, PointsHoweverTheyWereSaved) {
  for (const std::string& text : std::vector<std::string>{
           "1.5,-2.25,3\n4,5,6e-1", "\xef\xbb\xbfx,y,z\r\n1.5,-2.25,3\r\n\r\n4,5,.6\r\n",
           "Landmarks, case 1\nX (mm);Y (mm);Z (mm)\n1,5;-2,25;3\n;;\n4;5;0,6",
           "1,5;−2,25;+3\n4;5;0,6", "\"1,5\",\"-2,25\",3\n4,5,\"0,6\"",
           "name,z,y,x,error_mm\napex,3,-2.25,1.5,\nbase,0.6,5,4,0.1",
           "# x y z\n 1.5  -2.25 3\n 4 5 0.6", "Case 1 of 20\n1.5\t-2.25\t3\t\n4\t5\t0.6\t\n",
           "1.5, -2.25, 3\n# checked\n4, 5, 0.6", utf16("1.5\t-2.25\t3\n4\t5\t0.6")}) {
    EXPECT_EQ(points(text), (std::vector<Vec3>{{1.5, -2.25, 3}, {4, 5, 0.6}})) << text;
  }
  EXPECT_EQ(log.text(), "");
}

TEST_F(CsvFiles, BadPointsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {"x,y,z\n", "no points"},
      {"1,2.o,3\n4,5,6", "points.csv:1"},
      {"1,2,3\n4,nan,6", "points.csv:2: y is \"nan\""},
      {"1,2,3\n4,5", "points.csv:2: z is \"\""},
      {"x,y,z\n#REF!,2,3\n4,5,6", "points.csv:2: x is \"#REF!\""},
      {"1,1,2,3\n", "4 cells"},
      {"x,y,z\n1,5,2,5,3,5", "6 cells"},
      {"1,234;2.5;3", "both 2.5 and 1,234"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(fails_with([&] { points(entry.first); }, {"points.csv", entry.second}));
  }
}

TEST_F(CsvFiles, PointsInEverySpaceAndOutsideTheirImage) {
  const std::vector<Vec3> lps = {{-8, -6, -1}};
  const std::vector<std::pair<PointSpace, std::string>> spaces = {{PointSpace::lps, "-8,-6,-1"},
                                                                  {PointSpace::ras, "8,6,-1"},
                                                                  {PointSpace::voxel0, "1,2,3"},
                                                                  {PointSpace::voxel1, "2,3,4"}};
  for (const auto& [space, row] : spaces) {
    EXPECT_EQ(points(row, space), lps);
    write_points(folder / "out.csv", {lps, {{"error_mm"}, {"0.25"}}}, space, grid);
    EXPECT_EQ(test::read_file(folder / "out.csv"), "x,y,z,error_mm\n" + row + ",0.25\n");
  }
  EXPECT_EQ(log.text(), "");
  points("0,0,0\n9,0,0");
  EXPECT_TRUE(mentions(log.text(), {"points.csv", "1 of 2 points are outside", "point 2",
                                    "read as lps", "dataset.points_space"}));
}

TEST_F(CsvFiles, OtherProgramsPointsLieWhereTheirFilesSay) {
  const std::vector<Vec3> lps{{-8, -6, -1}};
  EXPECT_EQ(
      points("# Markups\n# CoordinateSystem = 0\n# columns = id,x,y,z,label\nn1,8,6,-1,F-1,2,0\n"),
      lps);
  EXPECT_EQ(points("label,r,a,s,defined\nF-1,8,6,-1,1\n"), lps);
  EXPECT_EQ(points("point\n1\n-8 -6 -1\n", PointSpace::ras), lps);
  EXPECT_EQ(points("index\n1\n1 2 3\n"), lps);
  test::write_file(
      folder / "F.mrk.json",
      R"({"markups": [{"coordinateSystem": "RAS", "controlPoints": [{"position": [8, 6, -1]}]}]})");
  EXPECT_EQ(read_points(folder / "F.mrk.json", PointSpace::lps, grid).points_lps, lps);
  EXPECT_TRUE(test::fails_with([&] { points("0,1,2\n-8,-6,-1\n"); }, {"pandas"}));
}

}  // namespace
}  // namespace voxwarp
