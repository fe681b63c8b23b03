#include "data/transform/unfold.h"

#include <gtest/gtest.h>

#include <random>

#include "data/metrics/metrics.h"

namespace voxwarp {
namespace {

Grid oblique(Extent extent) {
  return {extent,
          {Matrix3::rotation({1, 2, 3}, 0.4) * Matrix3::diagonal({0.9, -1.3, 3}), {5, 0, -7}}};
}

TEST(Unfold, TakesOutEveryFoldAndLeavesTheRest) {
  for (int seed = 0; seed < 6; ++seed) {
    const Grid grid = oblique({31, 17, seed % 3 == 0 ? 1 : 13});
    std::mt19937 random(seed);
    std::normal_distribution<double> normal(0, 1.5);
    Image field = Transform(Affine{Matrix3::diagonal({0.6, 0.6, 0.6}), {3, 2, 1}}).as_field(grid);
    for (Index row = 0; row < grid.extent.voxels(); row += grid.extent.i) {
      for (int i = 2; i < 6; ++i) {
        const Vec3 mm = grid.voxel_to_lps.linear * Vec3{normal(random), normal(random), 0};
        for (int c = 0; c < 3; ++c) field.values[3 * (row + i) + c] += static_cast<float>(mm[c]);
      }
    }
    const Image folded = field;
    ASSERT_GT(measure_regularity(field).folded_strict_percent, 5);
    unfold(field);
    EXPECT_EQ(measure_regularity(field).folded_strict_percent, 0) << seed;
    EXPECT_EQ(field.at(25, 8, 0, 1), folded.at(25, 8, 0, 1));
  }
}

TEST(Unfold, LeavesAMirrorImage) {
  const Image mirror =
      Transform(Affine{Matrix3::diagonal({-1, 1, 1}), {}}).as_field(oblique({7, 6, 5}));
  Image field = mirror;
  unfold(field);
  EXPECT_EQ(field.values, mirror.values);
}

TEST(StrictFolds, AreAShareOfTheTissue) {
  Image field = Image::filled({{12, 3, 3}, {}}, 0, 3);
  field.at(3, 1, 1) = 1.5;
  std::vector<std::uint8_t> is_tissue(field.extent().voxels());
  for (int i = 1; i < 5; ++i) is_tissue[field.extent().offset(i, 1, 1)] = 1;
  // The voxel has passed its neighbour, which folds both.
  EXPECT_DOUBLE_EQ(measure_regularity(field).folded_strict_percent, 20);
  EXPECT_DOUBLE_EQ(measure_regularity(field, nullptr, is_tissue).folded_strict_percent, 50);
}

}  // namespace
}  // namespace voxwarp
