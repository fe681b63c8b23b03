#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <set>

#include "data/dataset/prefetcher.h"
#include "data/dataset/sample_data.h"
#include "data/dataset/scan_cache.h"
#include "data/dataset/summary.h"
#include "data/metrics/metrics.h"
#include "tests/data/made_data.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;
using Batches = std::vector<std::vector<PairItem>>;

class Loading : public testing::Test {
 protected:
  Split open(std::vector<std::string> keys = {}, const OpeningOptions& opening = {}) const {
    keys.push_back("train.dir=" + root.path().string());
    return *open_with(keys, opening).split(SplitName::train);
  }

  TemporaryFolder root;
};

TEST_F(Loading, DefaultsComeFromTheTrainingDataAndAreRecorded) {
  const Orientation stored = *parse_orientation("ASL");
  int n = 0;
  for (const double mm : {3.0, 0.8, 0.7}) {
    Grid grid{{4, 4, 4}, kRasToLps * Affine{Matrix3::diagonal({mm, 2, 1}), {}}};
    if (n == 0) grid = reoriented(grid, stored);
    const std::string name = std::to_string(n++) + ".nii";
    write_volume(root / "images" / name, noise_on(grid, n));
    write_volume(root / "labels" / name, Image::filled(grid, n == 1 ? 53 : 17));
  }
  Setting config = settings({"type=unpaired", "image_shape=16,16,16", "fit=crop_or_pad",
                             "train.dir=" + root.path().string()});
  auto options = from_config<DatasetOptions>(config);
  options.preprocessing = open_dataset(options, {}).preprocessing;
  fs::remove_all(root / "images");
  const Preprocessing recorded = from_config<DatasetOptions>(to_config(options)).preprocessing;
  EXPECT_EQ(recorded.orientation, stored);
  EXPECT_EQ(recorded.spacing_mm, (Vec3{2, 1, 0.8}));
  EXPECT_EQ(recorded.label_ids, (std::vector<LabelId>{17, 53}));
  EXPECT_NEAR(recorded.training_ranges->voxel_mm.high, std::cbrt(6.0), 0.01);
}

TEST_F(Loading, AShortSetRepeatsToFillTheBatchAndIsAugmentedAnew) {
  write_labelled(root.path(), {"a", "b", "c", "d"});
  const Split split = open({}, {.augmentation = augmentation_with({"name=affine"})});
  const Batches batches = split.training_batches(0, 0, 5);
  ASSERT_EQ(batches.size(), 1U);
  ASSERT_EQ(batches[0].size(), 5U);
  EXPECT_EQ(batches[0][0].indices, batches[0][2].indices);
  EXPECT_NE(split.load(batches[0][0]).fixed.image.values,
            split.load(batches[0][2]).fixed.image.values);
  const PairItem first = split.evaluation_items().front();
  EXPECT_EQ(split.load(first).fixed.image.values, open().load(first).fixed.image.values);
}

TEST_F(Loading, TrainingDrawsOneMaskOfAStackAndEvaluationTakesEach) {
  write_labelled(root.path(), {"a", "b"});
  Image stack = Image::filled(read_image(root / "images/a.nii").grid, 0, 3);
  for (std::size_t n = 0; n < stack.values.size(); ++n) {
    stack.values[n] = 0.25F * static_cast<float>(1 + n % 3);
  }
  for (const char* name : {"labels/a.nii", "labels/b.nii"}) write_volume(root / name, stack);
  const Split split = open();
  std::vector<float> evaluated;
  for (const PairItem& item : split.evaluation_items()) {
    evaluated.push_back(split.load(item).moving.label->at(4, 4, 4));
  }
  EXPECT_EQ(evaluated, (std::vector<float>{0.25, 0.5, 0.75}));
  std::set<int> drawn;
  for (int epoch = 0; epoch < 30; ++epoch) {
    drawn.insert(split.training_batches(0, epoch, 1)[0][0].label_index);
  }
  EXPECT_EQ(drawn, (std::set{0, 1, 2}));
}

TEST_F(Loading, APairsAffineIsFoundOnce) {
  write_labelled(root.path(), {"a", "b"});
  int calls = 0;
  const auto find_affine = [&](const Scan&, const Scan&, const Preprocessing&) {
    ++calls;
    return Affine::translation({1, 2, 3});
  };
  const Split split = open({"fit=crop_or_pad", "align=affine"}, {.find_affine = find_affine});
  split.load(split.evaluation_items().front());
  const PairPlacement grids = split.load(split.evaluation_items().front()).placement();
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(grids.moving.centre_lps() - grids.fixed.centre_lps(), (Vec3{1, 2, 3}));
}

TEST_F(Loading, TheFileListShowsAChangedFile) {
  write_labelled(root.path(), {"a", "b"});
  const std::vector<std::string> before = open().file_list();
  EXPECT_EQ(before.size(), 4U);
  write_volume(root / "images/b.nii", noise_on({{7, 7, 5}, kRasToLps}, 0));
  EXPECT_NE(open().file_list(), before);
}

TEST_F(Loading, TenTimesTheScansStayWithinTheCachesBound) {
  const auto heap_mb = [] {
    const auto heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
  };
  if (heap_mb() == 0) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  write_volume(root / "quarter_mb.nii", noise_on({{64, 32, 32}, {}}, 0));
  fs::create_directory(root / "images");
  const auto peak_mb = [&](int scans, const std::string& cache_mb) {
    for (int n = 0; n < scans; ++n) {
      const fs::path link = root / "images" / (std::to_string(n) + ".nii");
      if (!fs::exists(link)) fs::create_symlink("../quarter_mb.nii", link);
    }
    const double before = heap_mb();
    const Split split = open({"cache_mb=" + cache_mb});
    double peak = 0;
    for (const PairItem& item : split.evaluation_items()) {
      split.load(item);
      peak = std::max(peak, heap_mb() - before);
    }
    return peak;
  };
  // The first reading also sets up the file formats.
  peak_mb(2, "0");
  EXPECT_NEAR(peak_mb(8, "2"), 2, 0.25);
  EXPECT_NEAR(peak_mb(80, "2"), 2, 0.25);
  EXPECT_GT(peak_mb(80, "100"), 20);
}

TEST_F(Loading, TheMemoryLimitIsTheLeastOfTheControlGroups) {
  const auto machine = memory_limit_bytes(root.path());
  write_file(root / "proc/self/cgroup", "0::/slurm/job_1/step_0\n");
  write_file(root / "sys/fs/cgroup/slurm/job_1/step_0/memory.max", "max\n");
  EXPECT_EQ(memory_limit_bytes(root.path()), machine);
  write_file(root / "sys/fs/cgroup/slurm/job_1/memory.max", "3000000\n");
  EXPECT_EQ(memory_limit_bytes(root.path()), 3000000U);
  write_file(root / "proc/self/cgroup", "7:cpuset:/other\n4:memory:/job\n");
  write_file(root / "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(memory_limit_bytes(root.path()), 2000000U);
}

TEST(CacheCapacity, IsSharedByProcessesUnlessTheConfigGivesIt) {
  EXPECT_EQ(cache_capacity_mb({}, 8), memory_limit_bytes() / kMegabyte / 32);
  EXPECT_EQ(cache_capacity_mb({.cache_mb = 70}, 8), 70);
}

TEST_F(Loading, PrefetchedPairsAreThoseLoadedDirectly) {
  write_labelled(root.path(), {"a", "b", "c", "d", "e", "f", "g", "h"});
  const Split split = open({"cache_mb=0"}, {.augmentation = augmentation_with({"name=affine"})});
  const Batches batches = split.training_batches(3, 1, 2);
  Prefetcher prefetcher([&](const PairItem& item) { return split.load(item); }, batches,
                        {.workers = 3});
  for (const std::vector<PairItem>& batch : batches) {
    const std::vector<PlacedPair> pairs = prefetcher.next();
    ASSERT_EQ(pairs.size(), batch.size());
    for (std::size_t n = 0; n < batch.size(); ++n) {
      EXPECT_EQ(pairs[n].moving.image.values, split.load(batch[n]).moving.image.values);
    }
  }
}

TEST(Prefetcher, ThrowsAtTheBatchThatFailedAndGoesOn) {
  const auto load = [](const PairItem& item) {
    if (item.moving == 2) throw InputError("scan 2 is gone");
    return PlacedPair{.moving = {.name = std::to_string(item.moving)}};
  };
  Prefetcher prefetcher(load, {{{0}}, {}, {}, {}, {{1}, {2}}, {{3}}}, {.workers = 2, .depth = 1});
  EXPECT_EQ(prefetcher.next().at(0).moving.name, "0");
  for (int empty = 0; empty < 3; ++empty) EXPECT_TRUE(prefetcher.next().empty());
  EXPECT_TRUE(fails_with([&] { prefetcher.next(); }, {"scan 2 is gone"}));
  EXPECT_EQ(prefetcher.next().at(0).moving.name, "3");
}

TEST(Prefetcher, LoadsNoFurtherAheadThanItsDepth) {
  std::atomic<int> loaded = 0;
  const auto load = [&](const PairItem&) {
    ++loaded;
    return PlacedPair{};
  };
  {
    Prefetcher prefetcher(load, Batches(1000, {PairItem{}}), {.workers = 2, .depth = 3});
    prefetcher.next();
    while (loaded < 4) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_EQ(loaded, 4);
}

class SampleData : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* value = std::getenv(kVariable)) previous_ = value;
    setenv(kVariable, cache.path().c_str(), 1);
  }
  void TearDown() override { setenv(kVariable, previous_.c_str(), 1); }

  TemporaryFolder cache;

 private:
  static constexpr const char* kVariable = "XDG_CACHE_HOME";
  std::string previous_;
};

TEST_F(SampleData, EveryTypeHasFourLabelsThatOverlapOnlyInPart) {
  for (const std::string type : {"unpaired", "paired", "grouped"}) {
    const CapturedLog log;
    const Dataset dataset = open_with({"type=" + type, "valid.dir=builtin:" + type + "/valid"});
    const Split& split = *dataset.split(SplitName::valid);
    EXPECT_EQ(dataset.preprocessing.label_ids, (std::vector<LabelId>{1, 2, 3, 4}));
    EXPECT_EQ(split.has_masks() && split.has_points(), type == "paired");
    double dice = 0;
    for (const PairItem& item : split.evaluation_items()) {
      for (const LabelScore& score :
           score_labels(read_label(*split.scan_files(item.moving).label),
                        read_label(*split.scan_files(item.fixed).label), {.hd95 = false})) {
        dice += *score.dice / 4 / split.pairs_per_epoch();
      }
    }
    EXPECT_NEAR(dice, 0.55, 0.2) << type;
    EXPECT_EQ(log.text(), "");
  }
}

TEST_F(SampleData, LandmarksLieInTheirOrgans) {
  const Dataset dataset = open_with({"type=paired", "valid.dir=builtin:paired/valid",
                                     "moving_image_shape=32,32,32", "fixed_image_shape=32,32,32"});
  const Split& split = *dataset.split(SplitName::valid);
  const PlacedScan scan = split.load(split.evaluation_items().front()).moving;
  for (int organ = 0; organ < 4; ++organ) {
    const Vec3 centre = scan.points.at(3 * organ + 1) + Vec3::all(0.5);
    EXPECT_EQ(scan.label->at(static_cast<int>(centre.x), static_cast<int>(centre.y),
                             static_cast<int>(centre.z)),
              organ + 1);
  }
}

TEST_F(SampleData, IsWrittenOnceEvenInARace) {
  auto rival = std::async(std::launch::async, resolve_builtin, "builtin:unpaired/test");
  const fs::path folder = resolve_builtin("builtin:unpaired/test");
  EXPECT_EQ(rival.get(), folder);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.parent_path()), {}), 1);
  write_file(folder / "note", "kept");
  EXPECT_EQ(read_file(resolve_builtin("builtin:unpaired/test") / "note"), "kept");
  EXPECT_TRUE(fails_with([] { resolve_builtin("builtin:unpaired"); }, {"/train"}));
}

TEST_F(SampleData, AFolderThatCannotBePutInPlaceIsAnError) {
  const fs::path folder = resolve_builtin("builtin:unpaired/test");
  fs::remove_all(folder);
  fs::create_symlink("gone", folder);
  EXPECT_TRUE(fails_with<RunError>([] { resolve_builtin("builtin:unpaired/test"); },
                                   {"cannot write the sample data", "unpaired/test"}));
}

}  // namespace
}  // namespace voxwarp::test
