#include <gtest/gtest.h>

#include "data/preprocess/placement.h"
#include "tests/data/made_data.h"
#include "tests/support/messages.h"
#include "tests/support/test_device.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {
namespace {

PairPlacement grids_of(const Scan& moving, const Scan& fixed, const Preprocessing& preprocessing) {
  return place_pair(moving, fixed, preprocessing).placement();
}

double blob(const Vec3& at, const Vec3& centre) {
  return std::exp(-dot(at - centre, at - centre) / 8);
}

Scan blob_scan(const Grid& grid, const Vec3& centre) {
  return {"blob", volume_of(grid, [&](const Vec3& at) { return blob(at, centre); })};
}

Image box_on(const Grid& grid, const Vec3& low, const Vec3& high, float value = 1) {
  return volume_of(grid, [&](const Vec3& at) {
    for (int axis = 0; axis < 3; ++axis) {
      if (at[axis] < low[axis] || at[axis] > high[axis]) return 0.0F;
    }
    return value;
  });
}

TEST(Placement, CropOrPadCopiesVoxelsWithFloorOfHalfTheSpareBefore) {
  const Scan scan{"a", noise_on(oblique_grid({5, 9, 6}), 1)};
  const Preprocessing preprocessing = preprocessing_with({"fit=crop_or_pad"}, {8, 6, 6});
  const Image placed = place_pair(scan, scan, preprocessing).moving.image;
  const ValueRange range = value_range(scan.image);
  for (int k = 0; k < 6; ++k) {
    for (int j = 0; j < 6; ++j) {
      for (int i = 0; i < 8; ++i) {
        // floor(3 / 2) = 1 along i, and floor(-3 / 2) = -2 along j.
        const float value = i >= 1 && i < 6 ? scan.image.at(i - 1, j + 2, k) : range.low;
        ASSERT_EQ(placed.at(i, j, k), (value - range.low) / (range.high - range.low));
      }
    }
  }
}

TEST(Placement, PlacedValuesAreThoseAtThePlacementsWorldPoints) {
  const auto ramp = [](const Vec3& at) { return 500 + dot(at, {3, -2, 1}); };
  const Scan scan{"ramp", volume_of(oblique_grid({31, 27, 13}), ramp)};
  for (const auto& fit : std::vector<std::vector<std::string>>{
           {"fit=resize"}, {"fit=crop_or_pad", "spacing=1.3,0.7,1.1", "orientation=SLA"}}) {
    Preprocessing preprocessing = preprocessing_with(fit, {9, 11, 7});
    preprocessing.intensity = {IntensityScaling::Kind::window, 0, 1000};
    const Image placed = place_pair(scan, scan, preprocessing).fixed.image;
    EXPECT_TRUE(same_volume(
        placed, volume_of(placed.grid, [&](const Vec3& at) { return ramp(at) / 1000; }), 1e-6));
  }
}

/// Against the plain functor, which shares no loop with the tuned code.
void expect_plainly_resampled(const Scan& scan, const Placement& placement,
                              const Distortion& distortion) {
  const std::vector<IntensityMap> intensities = fit_intensity_maps(scan.image, {});
  Image expected = resample(scan.image, distortion.transform(), placement,
                            {.fill = intensities[0].origin, .device = open_plain_cpu().get()});
  std::ranges::transform(expected.values, expected.values.begin(), intensities[0]);
  EXPECT_TRUE(same_volume(place_scan(scan, intensities, placement, {}, 0, distortion).image,
                          expected, 1e-5));
}

TEST(Placement, LongRowsThatLeaveAndReenterTheImageMatchThePlainResampler) {
  const Scan scan{"a", noise_on({{300, 4, 3}, {}}, 1)};
  const Image field{
      resized(scan.image.grid, {4, 1, 1}), 3, {0, 0.3F, 0, 0, 4.4F, 0.2F, 0, 0.1F, 0, 0, 0, 0.1F}};
  expect_plainly_resampled(scan, scan.image.grid, {.field = field});
}

TEST(Placement, RowsThatCrossGrazeOrMissTheImageMatchThePlainResampler) {
  const Scan scan{"a", noise_on({{9, 8, 7}, {}}, 1)};
  for (const double radians : {0.0, 0.1, 0.8, 2.5}) {
    SCOPED_TRACE(radians);
    Placement around{{25, 22, 23}, {Matrix3::rotation({1, 2, 3}, radians), {}}};
    around.voxel_to_lps.offset = Vec3{4.2, 3.1, 3.3} - around.centre_lps();
    expect_plainly_resampled(scan, around, {});
  }
}

TEST(Placement, EachChannelIsScaledByItselfOnAnyDevice) {
  Scan scan{"two", noise_volume(oblique_grid({7, 9, 5}), 2)};
  for (std::size_t n = 1; n < scan.image.values.size(); n += 2) scan.image.values[n] *= 100;
  const Preprocessing preprocessing =
      preprocessing_with({"fit=crop_or_pad", "spacing=1,1,1"}, {8, 6, 11});
  const auto device = open_test_device();
  const Image both = place_pair(scan, scan, preprocessing, {.device = device.get()}).fixed.image;
  for (int c = 0; c < 2; ++c) {
    const Scan one{"one", scan.image.channel(c)};
    EXPECT_TRUE(
        same_volume(both.channel(c), place_pair(one, one, preprocessing).fixed.image, 1e-6));
  }
}

TEST(Placement, DoesNotDependOnHowTheFileOrdersItsAxes) {
  const CapturedLog warnings_of_cuts;
  const Grid grid = oblique_grid({8, 10, 7});
  const Vec3 centre = grid.centre_lps();
  const Scan scan{"a", noise_on(grid, 2),
                  volume_of(grid, [&](const Vec3& at) { return length(at - centre) < 3 ? 4 : 0; }),
                  box_on(grid, centre - Vec3{2, 3, 4}, centre + Vec3::all(3))};
  for (const std::string fit : {"resize", "crop_or_pad", "crop_to_mask"}) {
    const Preprocessing preprocessing =
        preprocessing_with({"fit=" + fit, "orientation=RAS", "labels=4"}, {4, 5, 10});
    const PlacedScan expected = place_pair(scan, scan, preprocessing).moving;
    for (const char* letters : {"RAS", "LPI", "ASL", "IRP"}) {
      SCOPED_TRACE(fit + " " + letters);
      const Grid other = reoriented(grid, *parse_orientation(letters));
      const auto saved = [&](const Image& volume) {
        return resample(volume, {}, other, {Interpolation::nearest});
      };
      const Scan twin{"b", saved(scan.image), saved(*scan.label), saved(*scan.mask)};
      const PlacedScan placed = place_pair(twin, scan, preprocessing).moving;
      EXPECT_TRUE(same_volume(placed.image, expected.image, 1e-5));
      EXPECT_EQ(placed.label->values, expected.label->values);
      EXPECT_EQ(placed.mask->values, expected.mask->values);
    }
  }
}

TEST(Placement, AsStoredKeepsTheFilesAxes) {
  const Scan ras{"a", noise_on({{4, 5, 6}, kRasToLps}, 3)};
  Scan lps = ras;
  lps.image.grid.voxel_to_lps = {};
  const PlacedPair pair =
      place_pair(lps, ras, preprocessing_with({"orientation=as_stored"}, {4, 5, 6}));
  EXPECT_EQ(pair.moving.image.values, pair.fixed.image.values);
}

TEST(Placement, EachAlignmentBringsTogetherWhatItPromises) {
  const Grid fixed_grid{Extent::cube(30), {}};
  const Grid moving_grid{Extent::cube(30), Affine::translation({4, 0, -2})};
  const Scan fixed = blob_scan(fixed_grid, {14, 15, 13});
  const Scan moving = blob_scan(moving_grid, {17, 13, 14});
  const auto offset_with = [&](const std::string& align, const PlacingOptions& options = {}) {
    const PlacedPair pair = place_pair(
        moving, fixed, preprocessing_with({"fit=crop_or_pad", "align=" + align}, Extent::cube(32)),
        options);
    return centroid_of(pair.moving.image) - centroid_of(pair.fixed.image);
  };
  EXPECT_LT(length(offset_with("header") - Vec3{3, -2, 1}), 1e-3);
  EXPECT_LT(length(offset_with("centre") - Vec3{-1, -2, 3}), 1e-3);
  EXPECT_LT(length(offset_with("mass")), 1e-3);
  EXPECT_LT(length(offset_with("affine", {.fixed_to_moving_lps = Affine::translation({3, -2, 1})})),
            1e-3);
}

TEST(Placement, CropToMaskStretchesTheMasksBoxOrCentresOnIt) {
  const Grid grid{{40, 30, 20}, {}};
  const Scan scan{"a", noise_on(grid, 4), {}, box_on(grid, {20, 4, 6}, {35, 11, 9})};
  const Placement stretched =
      grids_of(scan, scan, preprocessing_with({"fit=crop_to_mask", "mask_margin=2"}, {10, 4, 8}))
          .fixed;
  EXPECT_TRUE(same_grid(stretched, {{10, 4, 8}, {Matrix3::diagonal({2, 3, 1}), {18.5, 3, 4}}}));
  const Placement centred =
      grids_of(scan, scan, preprocessing_with({"fit=crop_to_mask", "spacing=1"}, {18, 8, 7})).fixed;
  EXPECT_TRUE(same_grid(centred, {{18, 8, 7}, Affine::translation({19, 4, 5})}));
  const Scan bare{"bare.nii", scan.image};
  EXPECT_TRUE(fails_with(
      [&] {
        grids_of(bare, scan, preprocessing_with({"fit=crop_to_mask"}, {8, 8, 8}));
      },
      {"bare.nii has no mask", "crop_to_mask"}));
}

TEST(Placement, WarnsOnlyWhenALabelInUseIsCutOff) {
  const Grid grid{Extent::cube(12), {}};
  Scan scan{"a.nii", noise_on(grid, 5), box_on(grid, Vec3::all(2), Vec3::all(9), 7)};
  scan.label->at(0, 0, 0) = 3;
  const auto log_with = [&](const std::string& labels) {
    const CapturedLog log;
    place_pair(scan, scan, preprocessing_with({"fit=crop_or_pad", labels}, Extent::cube(8)));
    return log.text();
  };
  EXPECT_EQ(log_with("labels=7"), "");
  EXPECT_TRUE(mentions(log_with("labels=3,7"), {"cuts off", "a.nii"}));
}

TEST(Placement, LabelIdsBecomeClassesAndNeverBlend) {
  const Grid grid{{6, 2, 2}, {}};
  const std::vector<float> ids = {0, 10, 200, 53, 200, 10};
  const Scan scan{"a", noise_on(grid, 6),
                  volume_of(grid, [&](const Vec3& at) { return ids[std::lround(at.x)]; })};
  const Image label =
      *place_pair(scan, scan, preprocessing_with({"labels=200,10"}, {12, 1, 1})).fixed.label;
  EXPECT_EQ(label.values, (std::vector<float>{0, 0, 1, 1, 2, 2, 0, 0, 2, 2, 1, 1}));
}

TEST(Placement, ALabelOnAnotherGridIsPlacedThroughTheWorld) {
  const Grid grid{Extent::cube(12), {}};
  const Grid finer = reoriented(resized(grid, Extent::cube(36)), *parse_orientation("SAR"));
  const auto label_on = [](const Grid& on) { return box_on(on, {1.6, 3.6, 5.6}, {6.4, 6.4, 9.4}); };
  const Scan scan{"a", noise_on(grid, 7), label_on(finer)};
  const PlacedPair pair = place_pair(scan, scan, preprocessing_with({"labels=1"}, grid.extent));
  EXPECT_EQ(pair.fixed.label->values, label_on(grid).values);
}

TEST(Placement, KeysThatTheFitCannotHonourAreRefused) {
  const auto refuses = [](const std::vector<std::string>& keys, std::string_view message) {
    return fails_with([&] { preprocessing_with(keys, Extent::cube(8)); }, {message});
  };
  EXPECT_TRUE(refuses({"align=mass"}, "crop_or_pad"));
  EXPECT_TRUE(refuses({"spacing=2"}, "crop_or_pad"));
  EXPECT_TRUE(refuses({"fit=crop_or_pad", "mask_margin=2"}, "crop_to_mask"));
  EXPECT_TRUE(refuses({"fit=crop_or_pad", "spacing=1,2"}, "one for each axis"));
  EXPECT_TRUE(refuses({"orientation=RLS"}, "such as RAS"));
  EXPECT_TRUE(refuses({"labels=0,1"}, "background"));
  EXPECT_TRUE(refuses({"intensity=window"}, "low: -1000"));
}

std::vector<float> scaled(std::vector<float> values, const std::vector<std::string>& keys) {
  const Extent extent{static_cast<int>(values.size()), 1, 1};
  const Scan scan{"a", {{extent, {}}, 1, std::move(values)}};
  return place_pair(scan, scan, preprocessing_with(keys, extent)).fixed.image.values;
}

TEST(Intensity, EachScalingGivesItsClosedForm) {
  using Values = std::vector<float>;
  const Values ct = {-1000, 0, 1000, 2000, 3000};
  EXPECT_EQ(scaled(ct, {}), (Values{0, 0.25, 0.5, 0.75, 1}));
  EXPECT_EQ(scaled(ct, {"intensity=symmetric"}), (Values{-1, -0.5, 0, 0.5, 1}));
  EXPECT_EQ(scaled({1, 1, 5, 5}, {"intensity=zscore"}), (Values{-1, -1, 1, 1}));
  EXPECT_EQ(scaled(ct, {"intensity.name=window", "intensity.low=-500", "intensity.high=1500"}),
            (Values{0, 0.25, 0.75, 1, 1}));
  EXPECT_EQ(scaled(ct, {"intensity.name=percentiles", "intensity.low=12.5", "intensity.high=62.5"}),
            (Values{0, 0.25, 0.75, 1, 1}));
}

TEST(Intensity, AConstantImageBecomesZeros) {
  for (const std::string name : {"minmax", "zscore", "percentiles"}) {
    EXPECT_EQ(scaled({1000, 1000}, {"intensity.name=" + name}), (std::vector<float>{0, 0}));
  }
}

TEST(TrainingRanges, AScanIsComparedInSpacingExtentAndIntensity) {
  const Scan usual{"usual.nii", noise_on({Extent::cube(10), {}}, 8)};
  Preprocessing preprocessing;
  preprocessing.training_ranges = TrainingRanges::of(usual.image);
  const auto warnings_for = [&](const Image& image) {
    const CapturedLog log;
    warn_if_unlike_training({"new.nii", image}, preprocessing);
    return log.text();
  };
  EXPECT_EQ(warnings_for(noise_on({{11, 10, 9}, {}}, 9)), "");
  EXPECT_TRUE(mentions(warnings_for(noise_on(resized(usual.image.grid, Extent::cube(5)), 9)),
                       {"new.nii", "spacing is 2 mm"}));
  EXPECT_TRUE(mentions(warnings_for(noise_on({Extent::cube(20), {}}, 9)), {"extent is 20 mm"}));
  Image normalised = usual.image;
  for (float& value : normalised.values) value /= 200;
  EXPECT_TRUE(mentions(warnings_for(normalised), {"range of intensities"}));
}

}  // namespace
}  // namespace voxwarp::test
