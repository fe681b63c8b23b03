#include "data/transform/warp_image.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "data/geometry/grid.h"
#include "data/volume_content.h"
#include "tests/data/volumes.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::oblique_grid;
using test::volume_of;

const Grid kGrid = oblique_grid({31, 27, 13});
const Transform kSlightly(Affine::translation({0.37, 0.41, 0.9}));

Image noise(const Grid& grid, double mean, double deviation, int seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(mean, deviation);
  return volume_of(grid, [&](const Vec3&) { return std::round(normal(random)); });
}

/// Each voxel has the id of the nearest of some random points.
Image parcels(int count, int first_id, int seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> share;
  Points centres(count);
  for (Vec3& centre : centres)
    centre = kGrid.voxel_to_lps({31 * share(random), 27 * share(random), 13 * share(random)});
  return volume_of(kGrid, [&](const Vec3& at) {
    const auto distance = [&](const Vec3& centre) { return length(centre - at); };
    return static_cast<double>(first_id +
                               (std::ranges::min_element(centres, {}, distance) - centres.begin()));
  });
}

TEST(WarpImage, NeverBlendsTheIdsOfAnyParcellation) {
  for (int seed = 0; seed < 24; ++seed) {
    const Image label = parcels(2 + 9 * seed, seed % 3 * 500, seed);
    const Image warped = warp_image(label, kSlightly, kGrid);
    EXPECT_TRUE(has_whole_values(warped) &&
                std::ranges::includes(label_ids(label), label_ids(warped)))
        << seed;
  }
}

TEST(WarpImage, InterpolatesScansOfWholeNumbers) {
  Image padded_ct = noise(kGrid, 40, 15);
  std::fill_n(padded_ct.values.begin(), 4000, -3024);
  std::fill_n(padded_ct.values.begin() + 4000, 4000, -1024);
  const Image smooth = volume_of(oblique_grid({151, 9, 7}), [](const Vec3& at) {
    return std::round(60 + 0.3 * at.x + 0.1 * at.y);
  });
  for (const Image& scan : {noise(kGrid, 100, 6), padded_ct, smooth})
    EXPECT_TRUE(test::same_volume(warp_image(scan, kSlightly, scan.grid, {.fill = 0}),
                                  resample(scan, kSlightly, scan.grid)));
}

TEST(WarpImage, FillsEachChannelWithItsOwnBackground) {
  Image ct = noise(kGrid, 40, 15);
  std::fill_n(ct.values.begin(), 500, -1003);
  const Image phase =
      volume_of(kGrid, [](const Vec3& at) { return std::remainder(977 * at.x, 8192); });
  const std::vector<Image> channels{noise(kGrid, 300, 50), ct, phase, noise(kGrid, 0, 400)};
  Image all = Image::filled(kGrid, 0, 4);
  for (std::size_t n = 0; n < all.values.size(); ++n) all.values[n] = channels[n % 4].values[n / 4];
  const Image beyond = warp_image(all, Transform(Affine::translation({0, 0, 500})), kGrid);
  EXPECT_EQ(std::vector(beyond.values.begin(), beyond.values.begin() + 4),
            (std::vector<float>{0, -1000, 0, 0}));
}

TEST(WarpImage, WritesTheFillBeyondTheGridOfAnyFieldInAChain) {
  const Grid slab{{31, 27, 4}, kGrid.voxel_to_lps * Affine::translation({0, 0, 5})};
  const Transform field = Transform::displacement(Image::filled(slab, 0, 3));
  const Transform up(Affine::translation(2 * kGrid.voxel_to_lps.linear.columns[2]));
  for (const auto& [transform, first] : {std::pair{field, 5}, {up.then(field), 3}}) {
    const Image warped = warp_image(Image::filled(kGrid, 1.5F), transform, kGrid, {.fill = -7});
    for (int k = 0; k < 13; ++k)
      EXPECT_EQ(warped.at(30, 0, k), k >= first && k < first + 4 ? 1.5 : -7) << k;
  }
}

TEST(WarpImage, SmoothsOnlyAlongTheAxesThatWouldAlias) {
  const Grid fine = oblique_grid({181, 15, 7});
  const Affine to_voxel = fine.lps_to_voxel();
  const Image stripes = volume_of(fine, [&](const Vec3& at) {
    const Vec3 voxel = to_voxel(at);
    return std::sin(2 * std::numbers::pi * voxel.x / 6) + std::cos(std::numbers::pi * voxel.y);
  });
  const Grid coarse{{21, 15, 7},
                    fine.voxel_to_lps * Affine{Matrix3::diagonal({6.6, 1, 1}), {20, 0, 0}}};
  const Image warped = warp_image(stripes, {}, coarse);
  for (int i = 0; i < 21; ++i) {
    EXPECT_NEAR(warped.at(i, 4, 3), 1, 0.05);
    EXPECT_NEAR(warped.at(i, 5, 3), -1, 0.05);
  }
  const Grid halved = resized(fine, fine.extent.halved());
  EXPECT_TRUE(test::same_volume(warp_image(stripes, {}, halved), resample(stripes, {}, halved)));
}

TEST(WarpImage, NamesTheIdsThatVanish) {
  Image marks = Image::filled(kGrid);
  marks.at(4, 4, 4) = 17;
  marks.at(5, 4, 4) = 53;
  const Grid sparse{{8, 27, 13}, kGrid.voxel_to_lps * Affine{Matrix3::diagonal({4, 1, 1}), {}}};
  const test::CapturedLog log;
  warn_of_lost_ids(marks, warp_image(marks, {}, sparse), "marks.nii");
  EXPECT_TRUE(test::mentions(log.text(), {"1 id of marks.nii: 53\n"}));
}

}  // namespace
}  // namespace voxwarp
