#include <gtest/gtest.h>

#include "data/preprocess/placement.h"
#include "tests/data/made_data.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

constexpr Extent kShape{25, 22, 27};

PlacedScan augmented(const Scan& scan, const Augmentation& augmentation, int position,
                     Side side = Side::moving) {
  const Preprocessing preprocessing = preprocessing_with({"labels=1"}, kShape);
  return place_scan(scan, fit_intensity_maps(scan.image, {}), resized(scan.image.grid, kShape),
                    preprocessing, 0,
                    draw_distortion(augmentation, {7, 0, position}, side, {kShape, {}}));
}

TEST(Augmentation, ImageLabelMaskAndPointsMoveTogether) {
  const Grid grid = oblique_grid({62, 44, 22});
  const Vec3 dot_lps = grid.voxel_to_lps({26, 24, 12});
  const Image ball = volume_of(grid, [&](const Vec3& at) { return length(at - dot_lps) < 5; });
  const Scan scan{"dot", ball, ball, ball, {dot_lps}};
  const Augmentation everything =
      augmentation_with({"0.name=affine", "1.name=ddf", "1.low_res_size=3,2,4",
                         "1.field_strength=1.5", "2.name=flip", "2.axes=0,2", "3.name=gamma"});
  const Vec3 at_rest = augmented(scan, {}, 0).points[0];
  double travelled = 0;
  for (int position = 0; position < 10; ++position) {
    const PlacedScan placed = augmented(scan, everything, position);
    EXPECT_LT(length(centroid_of(placed.image) - placed.points[0]), 0.3);
    // The nearest voxel has at least an eighth of the weight in the interpolated image.
    for (std::size_t n = 0; n < placed.image.values.size(); ++n) {
      ASSERT_NEAR(placed.label->values[n], placed.image.values[n], 0.95);
    }
    EXPECT_EQ(placed.label->values, placed.mask->values);
    travelled += length(placed.points[0] - at_rest);
  }
  EXPECT_GT(travelled / 10, 1);
}

TEST(Augmentation, AnIsotropicMapIsDrawnInMillimetres) {
  const Matrix3 to_mm = Matrix3::diagonal({1, 1.25, 10});
  const auto drawn = [&](bool isotropic) {
    return draw_distortion({augment::Affine{.isotropic = isotropic}}, {}, Side::fixed,
                           {kShape, {to_mm, {}}})
        .affine.linear;
  };
  const Matrix3 in_mm = to_mm * drawn(true) * to_mm.inverse();
  for (int axis = 0; axis < 3; ++axis)
    EXPECT_LT(length(in_mm.columns[axis] - drawn(false).columns[axis]), 1e-12);
}

TEST(Augmentation, BendsAddUpWhateverTheirControlPoints) {
  const auto shift = [](const Distortion& distortion, const Vec3& at) {
    return distortion.transform()(at) - at;
  };
  for (const Extent second : {Extent{}, Extent{2, 5, 3}, Extent{40, 2, 1}}) {
    std::array<Distortion, 2> alone;
    Distortion both;
    for (int n = 0; n < 2; ++n) {
      for (Distortion* distortion : {&alone[n], &both}) {
        RandomStream random({.sample = n, .purpose = "bend"});
        distortion->bend(n == 0 ? Extent{2, 5, 3} : second, kShape, {1, 2, 0}, random);
      }
    }
    for (int i = 0; i < kShape.i; ++i) {
      const Vec3 at = Vec3::of(i, 3, 19);
      EXPECT_LT(length(shift(both, at) - shift(alone[0], at) - shift(alone[1], at)), 1e-5);
      EXPECT_GT(length(shift(alone[1], at)), 0);
      EXPECT_NEAR(shift(both, at).z, 0, 1e-12);
    }
  }
}

TEST(Augmentation, AffineWorksAboutTheCentreAndBothWays) {
  const Augmentation by_default{augment::Affine{}};
  const Vec3 centre = Grid{kShape, {}}.centre_voxel();
  constexpr int kDraws = 1000;
  Vec3 drift;
  int shrunk = 0;
  for (int position = 0; position < kDraws; ++position) {
    const Affine affine =
        draw_distortion(by_default, {0, 0, position}, Side::fixed, {kShape, {}}).affine;
    drift = drift + (affine(centre) - centre);
    shrunk += affine.linear.determinant() > 1 ? 1 : 0;
  }
  EXPECT_LT(length(drift) / kDraws, 0.1);
  EXPECT_NEAR(shrunk, kDraws / 2.0, 60);
}

TEST(Augmentation, ScansDifferUnlessAStepIsShared) {
  const Scan scan{"noise", noise_on({kShape, {}}, 1)};
  for (const std::string name : {"affine", "ddf", "gamma"}) {
    const auto sides_agree = [&](const std::string& shared) {
      const Augmentation step = augmentation_with({"name=" + name, "shared=" + shared});
      const Image moving = augmented(scan, step, 3).image;
      EXPECT_EQ(moving.values, augmented(scan, step, 3).image.values);
      EXPECT_NE(moving.values, augmented(scan, step, 4).image.values);
      return moving.values == augmented(scan, step, 3, Side::fixed).image.values;
    };
    EXPECT_FALSE(sides_agree("false")) << name;
    EXPECT_TRUE(sides_agree("true")) << name;
  }
}

TEST(Augmentation, FlipMirrorsBothScansAlikeOrNeither) {
  const Scan scan{"noise", noise_on({kShape, {}}, 2)};
  const Image plain = augmented(scan, {}, 0).image;
  const Augmentation flip = augmentation_with({"name=flip", "axes=1"});
  int flipped = 0;
  for (int position = 0; position < 20; ++position) {
    const Image moving = augmented(scan, flip, position).image;
    EXPECT_EQ(moving.values, augmented(scan, flip, position, Side::fixed).image.values);
    if (moving.values == plain.values) continue;
    ++flipped;
    for (int j = 0; j < kShape.j; ++j)
      EXPECT_EQ(moving.at(3, j, 5), plain.at(3, kShape.j - 1 - j, 5));
  }
  EXPECT_NEAR(flipped, 10, 6);
}

TEST(Augmentation, GammaRaisesTheScaledImageToOnePower) {
  const Scan scan{"noise", noise_on({kShape, {}}, 3)};
  const Augmentation gamma = augmentation_with({"name=gamma", "scale=0.5"});
  const double power = draw_distortion(gamma, {7, 0, 1}, Side::moving, {kShape, {}}).gamma;
  EXPECT_LE(std::abs(std::log(power)), 0.5);
  const Image plain = augmented(scan, {}, 1).image;
  const Image changed = augmented(scan, gamma, 1).image;
  for (std::size_t n = 0; n < plain.values.size(); ++n) {
    ASSERT_NEAR(changed.values[n], std::pow(plain.values[n], power), 1e-6);
  }
}

TEST(Augmentation, BadEntriesAreRefusedByName) {
  EXPECT_TRUE(fails_with([] { augmentation_with({"name=afine"}); }, {"did you mean affine"}));
  EXPECT_TRUE(fails_with([] { augmentation_with({"name=flip", "axes=3"}); }, {"0, 1 or 2"}));
  EXPECT_TRUE(fails_with([] { augmentation_with({"name=ddf", "scale=1"}); }, {"unknown key"}));
}

}  // namespace
}  // namespace voxwarp::test
