#include "data/preprocess/appearance.h"

#include <gtest/gtest.h>

#include "data/preprocess/placement.h"
#include "data/statistics.h"
#include "tests/data/made_data.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

Image row_of(std::vector<float> values) {
  return {{{static_cast<int>(values.size()), 1, 1}, {}}, 1, std::move(values)};
}

Image with_appearance(const Image& image, ValueRange range, const Image* classes,
                      const std::vector<std::uint8_t>& is_padding, const Appearance& appearance) {
  Image seen = Image::filled(image.grid);
  change_appearance({{1, image.extent(), 1},
                     image.values.data(),
                     classes != nullptr ? classes->values.data() : nullptr,
                     is_padding.data(),
                     seen.values.data()},
                    range, appearance, nullptr);
  return seen;
}

TEST(Appearance, EachPartFollowsItsFormulaAndLeavesThePadding) {
  const Image image = row_of({-1, -1, -0.5, 0, 1});
  const Image classes = row_of({0, 0, 0, 1, 2});
  const auto seen = [&](const Appearance& appearance) {
    return with_appearance(image, {-1, 1}, &classes, {1, 0, 0, 0, 0}, appearance);
  };
  EXPECT_TRUE(same_volume(seen({.curve = {1, 0}}), row_of({-1, 1, 0.5, 0, -1}), 1e-6));
  EXPECT_TRUE(same_volume(seen({.curve = {1, 0, 1}, .keeps_background = true}),
                          row_of({-1, -1, 0, -1, 1}), 1e-6));
  EXPECT_TRUE(
      same_volume(seen({.class_gains = {0.25, 0.5}}), row_of({-1, -1, -0.5, -0.5, -0.5}), 1e-6));
  EXPECT_TRUE(
      same_volume(seen({.blur = {0.25, 0.25, 0}}), row_of({-1, -0.875, -0.5, 0.125, 1}), 1e-6));
  EXPECT_TRUE(same_volume(seen({.log_gain = Image::filled({Extent::cube(2), {}}, std::log(0.5F))}),
                          row_of({-1, -1, -0.75, -0.5, 0}), 1e-6));
}

TEST(Appearance, NoiseHasItsDeviation) {
  const Image grey = Image::filled({{31, 29, 23}, {}}, 0.5);
  const Image seen =
      with_appearance(grey, {}, nullptr, std::vector<std::uint8_t>(grey.values.size()),
                      {.noise = 0.05F, .noise_seed = 3});
  const Statistics values({seen.values.begin(), seen.values.end()});
  EXPECT_NEAR(values.mean(), 0.5, 1e-3);
  EXPECT_NEAR(values.standard_deviation(), 0.05, 1e-3);
}

TEST(Appearance, TheLossesKeepTheScansOwnIntensities) {
  const Scan scan{"noise", noise_on(oblique_grid({9, 8, 7}), 1)};
  const auto placed = [&](const Augmentation& augmentation) {
    return place_scan(scan, fit_intensity_maps(scan.image, {}), scan.image.grid, {}, 0,
                      draw_distortion(augmentation, {}, Side::fixed, {scan.image.extent(), {}}));
  };
  const PlacedScan changed =
      placed({augment::Contrast{1}, augment::Blur{1}, augment::Bias{}, augment::Noise{}});
  EXPECT_TRUE(same_volume(changed.image, placed({}).image));
  EXPECT_FALSE(same_volume(changed.seen.value(), changed.image, 0.1));
  EXPECT_FALSE(placed({}).seen);
}

TEST(Appearance, OnlyAMirrorImageSwapsLabels) {
  const Image ids = row_of({10, 0, 7, 0, 0, 0, 49});
  const Scan scan{"sides", ids, ids};
  const auto classes = [&](std::vector<int> axes) {
    const augment::Flip flip{.axes = std::move(axes), .probability = 1, .swap_labels = {10, 49}};
    return place_scan(scan, fit_intensity_maps(ids, {}), ids.grid,
                      preprocessing_with({"labels=7,10,49"}, ids.extent()), 0,
                      draw_distortion({flip}, {}, Side::moving, {ids.extent(), {}}))
        .label.value()
        .values;
  };
  EXPECT_EQ(classes({0}), (std::vector<float>{2, 0, 0, 0, 1, 0, 3}));
  EXPECT_EQ(classes({0, 1}), (std::vector<float>{3, 0, 0, 0, 1, 0, 2}));
  EXPECT_TRUE(fails_with<InputError>(
      [] {
        augmentation_with({"name=flip", "axes=0", "swap_labels=1,2,3"});
      },
      {"in pairs"}));
}

TEST(Intensity, ABrightArtefactHardlyChangesTheForegroundsScale) {
  const Grid grid{{41, 37, 29}, {}};
  Image scan = volume_of(
      grid, [&](const Vec3& at) { return length(at - grid.centre_lps()) < 14 ? 100 + at.x : 0; });
  const auto tissue = [&](const IntensityScaling& scaling) {
    return fit_intensity_maps(scan, scaling)[0](120);
  };
  const float clean = tissue({IntensityScaling::Kind::foreground});
  EXPECT_NEAR(clean, 120 / (2 * 128.0), 0.01);
  std::fill_n(scan.values.begin(), scan.values.size() / 100, 2000);
  EXPECT_NEAR(tissue({IntensityScaling::Kind::foreground}), clean, 0.01);
  EXPECT_LT(tissue(IntensityScaling::usual_percentiles()), 0.1);
}

}  // namespace
}  // namespace voxwarp::test
