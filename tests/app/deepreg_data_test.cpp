// What the network sees of DeepReg's data, against DeepReg's own numbers.
#include <gtest/gtest.h>

#include "app/common_flags.h"
#include "data/dataset/dataset.h"
#include "engine/checkpoint/safetensors.h"
#include "tests/support/files.h"

namespace voxwarp::test {
namespace {

/// The first volume of an [N, C, I, J, K] array.
Image first_volume_of(const HostArray& array) {
  const Extent extent{static_cast<int>(array.dims[2]), static_cast<int>(array.dims[3]),
                      static_cast<int>(array.dims[4])};
  Image volume = Image::filled({extent, {}});
  auto value = array.values.begin();
  for (int i = 0; i < extent.i; ++i) {
    for (int j = 0; j < extent.j; ++j) {
      for (int k = 0; k < extent.k; ++k) volume.at(i, j, k) = *value++;
    }
  }
  return volume;
}

TEST(DeepRegData, ResizingMatchesTheReference) {
  const NamedArrays arrays =
      read_safetensors(source_folder() / "tests/reference/resize.safetensors").arrays;
  const Scan scan{"reference", first_volume_of(arrays.at("volume"))};
  const Image expected = first_volume_of(arrays.at("out"));
  const Image placed = place_pair(scan, scan, {expected.extent(), expected.extent()}).fixed.image;
  const ValueRange range = value_range(scan.image);
  for (std::size_t n = 0; n < placed.values.size(); ++n) {
    ASSERT_NEAR(placed.values[n], (expected.values[n] - range.low) / (range.high - range.low),
                1e-6);
  }
}

/// Opens the training split of one of DeepReg's test configs.
Split open_test_config(const std::string& type, const std::string& format) {
  const std::filesystem::path folder = shared_folder() / "data/deepreg";
  Setting config = load_config(
      {folder / "config/test" / (type + "_" + format + ".yaml")},
      {"dataset.train.dir=" + (folder / "data/test" / format / type / "train").string()});
  const auto options = from_config<DatasetOptions>(config.section("dataset"));
  return *open_dataset(options, {.splits = {SplitName::train}}).split(SplitName::train);
}

TEST(DeepRegData, EveryTypeAndFormatLoads) {
  SKIP_WITHOUT_SHARED_DATA();
  struct Case {
    std::string type;
    std::string format;
    int scans;
    int pairs;
  };
  for (const Case& each : {Case{"paired", "nifti", 12, 6},
                           {"paired", "h5", 12, 6},
                           {"unpaired", "nifti", 14, 7},
                           {"unpaired", "h5", 8, 4},
                           {"grouped", "nifti", 7, 2},
                           {"grouped", "h5", 7, 2}}) {
    SCOPED_TRACE(each.type + " " + each.format);
    const Split split = open_test_config(each.type, each.format);
    EXPECT_EQ(split.scan_count(), each.scans);
    EXPECT_EQ(split.pairs_per_epoch(), each.pairs);
    const PlacedPair pair = split.load(split.evaluation_items().back());
    EXPECT_EQ(pair.moving.label->extent(), Extent::cube(16));
    EXPECT_GT(value_range(pair.fixed.image).high, 0.5);
  }
}

}  // namespace
}  // namespace voxwarp::test
