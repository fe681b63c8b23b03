
#include <random>
#include "data/geometry/grid.h"
#include "report/pages/details.h"
#include "report/pages/gallery.h"
#include "report/pages/html.h"
#include "report/pages/pair_views.h"
#include "report/pictures/picture.h"
#include "report/prediction_page.h"
#include "report/run_page.h"
#include "tests/app/known_field.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {
namespace {

constexpr const char* kMarkup = "</script><img src=x onerror='alert(1)'>&";

TEST(PairViews, AreTheSameHoweverTheScanIsStored) {
  Scan scan{"", volume_of({{4, 3, 2}}, ramp), Image::filled({{4, 3, 2}})};
  scan.label->at(3, 2, 1) = 7;
  const Grid stored = reoriented(scan.image.grid, *parse_orientation("IRA"));
  const Scan turned{"", resample(scan.image, {}, stored, {Interpolation::nearest}),
                    resample(*scan.label, {}, stored, {Interpolation::nearest})};
  for (const Detail detail : {Detail::slices, Detail::whole})
    EXPECT_EQ(scene_of({turned, turned}, {}, {}).json(detail),
              scene_of({scan, scan}, {}, {}).json(detail));
}

TEST(PairViews, OfALargeNoisyPairStayWithinTheirSize) {
  Scan scan{"", Image::filled({{171, 163, 150}})};
  std::mt19937 random(1);
  for (float& value : scan.image.values) value = static_cast<float>(random() % 1000);
  const Pair pair{scan, scan};
  const Scene scene = scene_of(pair, {.transform = Transform()}, {});
  EXPECT_LT(scene.json(Detail::whole).size(), 2'800'000);
  EXPECT_LT(scene.json(Detail::slices).size(), 130'000);
}

TEST(PairViews, ShowTheSoftTissueOfCtInMiddleGreysAndOtherScansLinearly) {
  const auto ct = [](float hounsfield) { return int{tissue_grey_level(hounsfield, {-1024, 400})}; };
  EXPECT_EQ(ct(-1024), 0);
  EXPECT_EQ(ct(-700), 78);   // Lung.
  EXPECT_EQ(ct(-100), 117);  // Fat.
  EXPECT_EQ(ct(40), 160);    // Muscle.
  EXPECT_EQ(ct(1000), 255);
  EXPECT_EQ(tissue_grey_level(40, {0, 200}), 51);
}

TEST(Reports, KeepNamesAndConfigsAsText) {
  const TemporaryFolder folder;
  PairRecord record{.id = kMarkup, .scores = {.labels = {{1, {{"dice", 1}}}}}};
  record.stages.push_back({kMarkup});
  write_file(scene_files(folder.path())[1], kMarkup);
  const Exhibit exhibit{
      &record, folder.path(),
      stages_html(record.stages) + structures_html(record.scores, {{1, kMarkup}})};
  write_page(
      folder / "prediction.html",
      {kMarkup, kMarkup, failures_html({kMarkup}) + gallery_html({exhibit, exhibit}, {}, "Pair")});
  write_run_report(
      folder / "run.html",
      {kMarkup, kMarkup, kMarkup, 1, 4, {{1, 2, "train", 1, {{kMarkup, 1}}}}, "[]", kMarkup});
  for (const char* name : {"prediction.html", "run.html"}) {
    const std::string html = read_file(folder / name);
    EXPECT_EQ(html.find("<img"), std::string::npos) << name;
    EXPECT_TRUE(
        mentions(html, {"&lt;/script&gt;&lt;img src=x onerror=&#39;alert(1)&#39;&gt;&amp;"}));
  }
}

TEST(Reports, ARunShowsItsBestEpochAndThroughputAndRefreshesUntilItEnds) {
  const TemporaryFolder folder;
  RunReport report{"first", "", "", 3, 10};
  for (const double dice : {0.5, 0.8, 0.7}) {
    write_run_report(folder / "run.html", report);
    EXPECT_TRUE(mentions(read_file(folder / "run.html"), {"http-equiv=\"refresh\""}));
    const int epoch = static_cast<int>(report.rows.size()) / 2 + 1;
    report.rows.push_back({epoch, 5 * epoch, "train", 4, {{"loss", NAN}, {"metric/tre", 0}}});
    report.rows.push_back({epoch, 5 * epoch, "valid", 1, {{"metric/dice_binary", dice}}});
  }
  write_run_report(folder / "run.html", report);
  const std::string html = read_file(folder / "run.html");
  EXPECT_TRUE(mentions(html, {"best 0.800 at epoch 2", "2.5 pairs/s", "15 s", "metric/tre"}));
  EXPECT_EQ(html.find("http-equiv=\"refresh\""), std::string::npos);
  EXPECT_EQ(html.find("nan"), std::string::npos);
}

class PageOfPairs : public KnownField {
 protected:
  /// The moving cubes are 5, 0 and 3 voxels along, so Dice goes from 0.5, 1 and 0.7 to 1, 0.5 and
  /// 0.8.
  PageOfPairs() {
    Image label = Image::filled(grid_);
    fill_cube(label, {7, 5, 4}, 10, 17);
    write_volume("Smith.nii", label);
    write_file("pairs.csv",
               "id,fixed,moving,fixed_label,moving_label\n"
               "case10,f.nii,m.nii,fl.nii,ml.nii\ncase9,f.nii,f.nii,fl.nii,fl.nii\n"
               "case11,f.nii,Smith.nii,fl.nii,Smith.nii\ncase1,f.nii,m.nii,,\n");
    predict({"--pairs", "pairs.csv", "--out", "out"});
  }
};

TEST_F(PageOfPairs, NamesNoFileAndSaysHowLabelsWereWarped) {
  const std::string html = read_file("out/report.html");
  EXPECT_TRUE(mentions(html, {"case11", "nearest neighbour", "default-src 'none'"}));
  EXPECT_EQ(html.find("Smith"), std::string::npos);
  EXPECT_EQ(html.find(".nii"), std::string::npos);
}

}  // namespace
}  // namespace voxwarp::test
