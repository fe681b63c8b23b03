#include <cstdlib>
#include <sstream>

#include "data/geometry/grid.h"
#include "report/pages/pair_views.h"
#include "report/pictures/picture.h"
#include "report/prediction_page.h"
#include "report/run_page.h"
#include "tests/app/known_field.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMarkup = "</script><img src=x onerror='alert(1)'>&";

std::optional<fs::path> find_browser() {
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    for (const char* name : {"chromium", "google-chrome"}) {
      if (fs::exists(fs::path(folder) / name)) return fs::path(folder) / name;
    }
  }
  return std::nullopt;
}

/// Loads `page` and then runs `script`. Returns what that passed to say(), and any error, as lines.
std::string run_in_browser(const fs::path& browser, const fs::path& page,
                           const std::string& script) {
  const TemporaryFolder folder;
  std::string html = read_file(page);
  html.insert(html.find("<body>") + 6, R"(<output></output><script>
    const say = (...words) => document.querySelector('output').append(words.join(' ') + '\n');
    window.onerror = message => say(message);
    const all = selector => [...document.querySelectorAll(selector)];
  </script>)");
  html.insert(html.rfind("</body>"), "<script>{" + script + "}</script>");
  write_file(folder / "page.html", html);
  // The browser is kept off the network, and off the desktop's message buses.
  const ProcessResult result =
      run({browser, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
           "--disable-background-networking", "--disable-component-update",
           "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server",
           "--user-data-dir=" + (folder / "profile").string(), "--dump-dom",
           "file://" + (folder / "page.html").string()},
          {.environment = {{"HOME", folder.path()},
                           {"DBUS_SESSION_BUS_ADDRESS", "disabled:"},
                           {"DBUS_SYSTEM_BUS_ADDRESS", "disabled:"}}});
  const std::size_t start = result.out.find("<output>");
  if (start == std::string::npos) return result.err;
  return result.out.substr(start + 8, result.out.find("</output>") - start - 8);
}

TEST(PairViews, ShowThePatientsLeftOnTheRightHoweverTheScanIsStored) {
  // One labelled voxel, on the left, at the back and at the top.
  Scan scan{"", volume_of({{4, 3, 2}}, ramp), Image::filled({{4, 3, 2}})};
  scan.label->at(3, 2, 1) = 7;
  const std::string views = pair_views_json({scan, scan}, {}, {});
  EXPECT_TRUE(
      mentions(views, {R"("axial","sides":"RLAP","pixels":[4,3])", R"("fixed":[0,11,7,1])",
                       R"("coronal","sides":"RLSI","pixels":[4,2])", R"("fixed":[0,3,7,1,0,4])",
                       R"("sagittal","sides":"APSI","pixels":[3,2])", R"("fixed":[0,2,7,1,0,3])"}));
  // The signature of a PNG and the start of its header, as base64(1) gives them.
  EXPECT_TRUE(mentions(views, {"data:image/png;base64,iVBORw0KGgoAAAANSUhEUg"}));

  const Grid stored = reoriented(scan.image.grid, *parse_orientation("IRA"));
  const Scan turned{"", resample(scan.image, {}, stored, {Interpolation::nearest}),
                    resample(*scan.label, {}, stored, {Interpolation::nearest})};
  EXPECT_EQ(pair_views_json({turned, turned}, {}, {}), views);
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
  write_file(folder / "views", kMarkup);
  write_prediction_report(folder / "prediction.html",
                          {kMarkup, {{kMarkup}}, {folder / "views"}, {kMarkup}});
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

class PredictionPage : public KnownField {
 protected:
  /// The moving cubes are 5, 0 and 3 voxels along, so Dice goes from 0.5, 1 and 0.7 to 1, 0.5 and
  /// 0.8.
  PredictionPage() {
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

TEST_F(PredictionPage, NamesNoFileAndSaysHowLabelsWereWarped) {
  const std::string html = read_file("out/report.html");
  EXPECT_TRUE(mentions(html, {"case11", "nearest neighbour", "default-src 'none'"}));
  EXPECT_EQ(html.find("Smith"), std::string::npos);
  EXPECT_EQ(html.find(".nii"), std::string::npos);
}

TEST_F(PredictionPage, SortsChoosesAndSlidesInABrowser) {
  const std::optional<fs::path> browser = find_browser();
  if (!browser) GTEST_SKIP() << "needs chromium or google-chrome";
  const std::string said = run_in_browser(*browser, "out/report.html", R"(
    const order = () => all('#pairs tbody td:first-child span').map(span => span.textContent);
    const sortOn = name => all('th button').find(button => button.textContent === name).click();
    const title = () => document.getElementById('viewer-title').textContent;
    say(...order(), title(), all('mark')[0].textContent);
    for (const name of ['Dice', 'Dice before', 'Pair']) {
      sortOn(name);
      say(...order());
    }
    all('#pairs tbody tr')[2].click();
    say(title(), all('.panel').length);

    // What is on top at a quarter and at three quarters of the way across a warped view.
    const panel = all('.wipe')[0].parentNode;
    panel.scrollIntoView();
    const box = panel.getBoundingClientRect();
    const stageAt = share => document.elementFromPoint(box.x + share * box.width, box.y + box.height / 4)
                                 .closest('svg').getAttribute('class');
    const slider = document.getElementById('slider');
    for (const value of [0, 50, 100]) {
      slider.value = value;
      slider.dispatchEvent(new Event('input'));
      say(stageAt(0.25), stageAt(0.75), all('.lattice')[0].getBBox().x);
    })");
  EXPECT_EQ(said,
            "case9 case11 case10 case1 case9 no better than its start\n"
            "case10 case11 case9 case1\n"
            "case10 case11 case9 case1\n"
            "case1 case9 case10 case11\n"
            "case10 15\n"
            "before before 0.5\n"
            "after before 3\n"
            "after after 5.5\n");
}

}  // namespace
}  // namespace voxwarp::test
