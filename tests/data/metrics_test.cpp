#include <algorithm>

#include <random>
#include "data/metrics/metrics.h"
#include "data/statistics.h"
#include "tests/data/volumes.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::field_of;
using test::oblique_grid;

void add_box(Image& label, Extent first, Extent size, float id, int channel = 0) {
  for (int k = 0; k < size.k; ++k) {
    for (int j = 0; j < size.j; ++j) {
      for (int i = 0; i < size.i; ++i)
        label.at(first.i + i, first.j + j, first.k + k, channel) = id;
    }
  }
}

Image cube(Extent first, int side = 10, float id = 1) {
  Image label = Image::filled(oblique_grid({21, 19, 17}));
  add_box(label, first, Extent::cube(side), id);
  return label;
}

TEST(Overlap, CubesOffsetByHalfTheirSide) {
  const LabelScore along_i = score_labels(cube({0, 1, 1}), cube({5, 1, 1})).at(0);
  EXPECT_EQ(along_i.dice, 0.5);
  EXPECT_NEAR(along_i.hd95_mm.value(), 5 * 0.8, 1e-5);
  EXPECT_NEAR(score_labels(cube({1, 1, 1}), cube({1, 1, 6})).at(0).hd95_mm.value(), 5 * 2.5, 1e-5);
  const LabelScore same = score_labels(cube({1, 1, 1}), cube({1, 1, 1})).at(0);
  EXPECT_EQ(same.dice, 1);
  EXPECT_EQ(same.hd95_mm, 0);
}

TEST(Overlap, DisjointMissingAndAbsentLabels) {
  Image a = cube({0, 0, 0}, 1, 17);
  const Image b = cube({0, 3, 0}, 1, 17);
  add_box(a, {9, 9, 9}, Extent::cube(2), 53);
  const auto scores = score_labels(a, b, {.ids = {17, 53, 99}});
  EXPECT_EQ(scores.at(0).dice, 0);
  EXPECT_NEAR(scores[0].hd95_mm.value(), 3, 1e-5);
  EXPECT_EQ(scores.at(1).dice, 0);
  EXPECT_FALSE(scores[1].hd95_mm);
  EXPECT_EQ(scores.at(2).label, 99);
  EXPECT_FALSE(scores[2].dice);
  const auto found = score_labels(b, a, {.hd95 = false});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[1].label, 53);
  EXPECT_FALSE(found[0].hd95_mm);
}

TEST(Overlap, EachMaskOfAStackIsCutAtOneHalf) {
  Image a = Image::filled(oblique_grid({9, 8, 7}), 0.4F, 2);
  Image b = a;
  add_box(a, {0, 0, 0}, {4, 2, 2}, 0.5F, 1);
  add_box(b, {3, 0, 0}, {4, 2, 2}, 0.9F, 1);
  const auto scores = score_labels(a, b);
  EXPECT_FALSE(scores.at(0).dice);
  EXPECT_EQ(scores.at(1).label, 1);
  EXPECT_EQ(scores[1].dice, 0.25);
  EXPECT_TRUE(test::fails_with([&] { score_labels(a, b.channel(0)); }, {"2 masks", "has 1"}));
}

std::vector<Vec3> plain_surface(const Image& label, float id) {
  const auto has_id = [&](const Vec3& at) {
    return label.grid.contains_voxel(at) &&
           label.at(static_cast<int>(at.x), static_cast<int>(at.y), static_cast<int>(at.z)) == id;
  };
  std::vector<Vec3> surface;
  const Extent n = label.extent();
  for (int offset = 0; offset < n.voxels(); ++offset) {
    const Vec3 at = Vec3::of(offset % n.i, offset / n.i % n.j, offset / (n.i * n.j));
    const auto is_covered = [&](const Vec3& step) {
      return has_id(at + step) && has_id(at - step);
    };
    if (has_id(at) && !std::ranges::all_of(Matrix3{}.columns, is_covered)) {
      surface.push_back(label.grid.voxel_to_lps(at));
    }
  }
  return surface;
}

double plain_percentile(const std::vector<Vec3>& from, const std::vector<Vec3>& to) {
  std::vector<double> distances(from.size(), INFINITY);
  for (std::size_t n = 0; n < from.size(); ++n) {
    for (const Vec3& other : to) distances[n] = std::min(distances[n], length(from[n] - other));
  }
  std::ranges::sort(distances);
  const std::size_t below = 95 * (from.size() - 1) / 100;
  const double fraction = static_cast<double>(95 * (from.size() - 1) % 100) / 100;
  return (1 - fraction) * distances[below] + fraction * distances[below + 1];
}

TEST(Overlap, Hd95MatchesASearchOfAllPairs) {
  const Grid grid = oblique_grid({19, 17, 9});
  const auto blobs = [&](double scale) {
    return test::volume_of(
        grid, [=](Vec3 at) { return std::round(length(test::waves(at, scale)) / scale * 3); });
  };
  const Image a = blobs(2);
  const Image b = blobs(3);
  for (const LabelScore& score : score_labels(a, b, {.ids = {2, 3, 4}})) {
    const auto first = plain_surface(a, static_cast<float>(score.label));
    const auto second = plain_surface(b, static_cast<float>(score.label));
    EXPECT_NEAR(score.hd95_mm.value(),
                std::max(plain_percentile(first, second), plain_percentile(second, first)), 1e-4);
  }
}

TEST(Jacobian, OfLinearFieldsOnObliqueAndMirroredGrids) {
  const std::vector<std::pair<Vec3, double>> cases = {
      {{0, 0, 0}, 1}, {Vec3::all(0.1), 1.331}, {{-2, 0, 0}, -1}, {Vec3::all(-0.1), 0.729}};
  Grid grid = oblique_grid({7, 6, 5});
  for (int mirrored = 0; mirrored < 2; ++mirrored) {
    grid.voxel_to_lps.linear.columns[1] = -1 * grid.voxel_to_lps.linear.columns[1];
    for (const auto& [slopes, determinant] : cases) {
      const auto field =
          field_of(grid, [m = Matrix3::diagonal(slopes)](Vec3 at) { return m * at; });
      EXPECT_TRUE(test::same_volume(jacobian_determinants(field),
                                    Image::filled(grid, static_cast<float>(determinant)), 1e-5));
      const FieldRegularity regularity = measure_regularity(field);
      EXPECT_EQ(regularity.folded_percent, determinant < 0 ? 100 : 0);
      EXPECT_EQ(regularity.folded_strict_percent, regularity.folded_percent);
      EXPECT_NEAR(regularity.sd_log_jacobian, 0, 1e-5);
    }
  }
}

TEST(Jacobian, OnlyTheStrictMeasureCatchesAnAlternatingField) {
  const auto field = field_of({{8, 5, 4}, {}}, [](Vec3 at) {
    return Vec3{static_cast<int>(at.x) % 2 == 0 ? 1.0 : -1.0, 0, 0};
  });
  EXPECT_EQ(measure_regularity(field).folded_percent, 0);
  EXPECT_EQ(measure_regularity(field).folded_strict_percent, 100);
}

// Central differences are exact for u = a x^2 / 2, whose determinant is 1 + a x.
TEST(Jacobian, TheSpreadAndTheShareOfFoldsOfAParabola) {
  const auto measure = [](double a) {
    return measure_regularity(field_of({{4, 3, 3}, {}}, [=](Vec3 at) {
      return Vec3{a * at.x * at.x / 2, 0, 0};
    }));
  };
  EXPECT_NEAR(measure(1).sd_log_jacobian, std::log(3.0 / 2) / 2, 1e-9);
  EXPECT_EQ(measure(-0.75).folded_percent, 50);
  EXPECT_NEAR(measure(-0.75).sd_log_jacobian, std::log(0.25 / 1e-9) / 2, 1e-9);
}

TEST(Jacobian, ASliceOrAThinSlabIsMeasuredAlongTheAxesThatItHas) {
  for (const int slices : {1, 2}) {
    const Grid grid{{4, 3, slices}, {}};
    const auto parabola = field_of(grid, [](Vec3 at) { return Vec3{-0.375 * at.x * at.x, 0, 0}; });
    EXPECT_EQ(measure_regularity(parabola).folded_percent, 50);
    EXPECT_NEAR(measure_regularity(parabola).sd_log_jacobian, std::log(0.25 / 1e-9) / 2, 1e-9);
    const auto mirror = field_of(grid, [](Vec3 at) { return Vec3{0, 0, -2 * at.z}; });
    EXPECT_EQ(measure_regularity(mirror).folded_strict_percent, slices == 2 ? 100 : 0);
    EXPECT_EQ(jacobian_determinants(mirror).values[0], slices == 2 ? -1 : 1);
  }
}

TEST(Percentiles, OfManyValuesAreThoseOfASortedList) {
  std::mt19937 random(3);
  std::normal_distribution<float> normal;
  for (const float zeros : {0.0F, 1.5F, 9.0F}) {
    std::vector<float> values(30'011);
    for (float& value : values)
      value = std::abs(normal(random)) < zeros ? 0 : std::pow(normal(random), 5.0F);
    std::vector<float> sorted = values;
    std::ranges::sort(sorted);
    for (const double percent : {0.0, 0.003, 0.5, 50.0, 93.0, 99.999, 100.0}) {
      const auto rank = static_cast<std::size_t>(percent / 100 * 30'010);
      const PercentileBracket found = bracket_percentile(values, percent);
      EXPECT_EQ(found.below, sorted[rank]) << percent;
      EXPECT_EQ(found.above, sorted[std::min(rank + 1, sorted.size() - 1)]) << percent;
    }
  }
}

}  // namespace
}  // namespace voxwarp
