// The algebra of transforms, against closed forms and finite differences.
#include <random>

#include "core/ops/warp.h"
#include "data/transform/grid_transform.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

class Chains : public testing::Test {
 protected:
  Points random_points(int count, double reach) {
    std::uniform_real_distribution<double> along(-reach, reach);
    Points points(count);
    for (Vec3& point : points) point = {along(random), along(random), along(random)};
    return points;
  }

  std::minstd_rand random{3};
  const Grid grid = oblique_grid({37, 30, 13});
  const Grid target{{11, 9, 7}, {Matrix3::rotation({3, 1, 0}, 1), {-3, -5, 0}}};
  const Affine turn{Matrix3::rotation({0, 1, 1}, 0.4) * Matrix3::diagonal({-1.2, 0.9, 1}),
                    {2, -1, 3}};
  const Image wavy = field_of(grid, [](Vec3 at) { return waves(at, 2); });
  const Transform bend = Transform::displacement(wavy, Beyond::nearest);
  const Transform flow = Transform::velocity(wavy);
  const Transform chain = bend.then(Transform(turn)).then(flow);
};

TEST_F(Chains, StepsApplyInOrderAndLinearOnesStayExact) {
  for (const Vec3& point : random_points(20, 30)) EXPECT_EQ(chain(point), flow(turn(bend(point))));
  const Affine shift = Affine::translation({1, 2, 3});
  EXPECT_EQ(Transform(turn).then(Transform(shift)).as_affine(), shift * turn);
  EXPECT_EQ(Transform(turn).inverse().as_affine(), turn.inverse());
  EXPECT_EQ(Transform().inverse().as_affine(), Affine{});
  EXPECT_FALSE(chain.as_affine());
}

TEST_F(Chains, TheInverseReturnsEveryPointOnTheGridAndBeyond) {
  for (const Transform& forward : {bend, flow, chain}) {
    const Transform back = forward.inverse();
    const Transform again = back.inverse();
    for (const Vec3& point : random_points(200, 30)) {
      ASSERT_LT(length(forward(back(point)) - point), 2e-3);
      ASSERT_LT(length(again(point) - forward(point)), 1e-12);
    }
  }
}

TEST_F(Chains, ASliceIsInvertedInItsPlane) {
  const Grid slice{{21, 17, 1}, {}};
  const Transform forward = Transform::velocity(field_of(slice, [](Vec3 at) {
    return Vec3{std::sin(at.y / 3), std::cos(at.x / 4), 0};
  }));
  const Image none = forward.inverse().then(forward).as_field(slice);
  EXPECT_TRUE(same_volume(none, Image::filled(slice, 0, 3), 1e-3));
}

TEST_F(Chains, TheJacobianMatchesFiniteDifferences) {
  constexpr double kStep = 1e-3;
  for (const Transform& transform : {chain, Transform::displacement(wavy)}) {
    // A difference that straddles the side of a cell is no reference.
    int astride = 0;
    for (const Vec3& point : random_points(100, 20)) {
      for (int axis = 0; axis < 3; ++axis) {
        const Vec3 step = kStep * Matrix3{}.columns[axis];
        const Vec3 slope = (0.5 / kStep) * (transform(point + step) - transform(point - step));
        astride += length(transform.jacobian(point).columns[axis] - slope) > 1e-3 ? 1 : 0;
      }
    }
    EXPECT_LE(astride, 3);
  }
  const Vec3 point{1.3, -2.2, 4.1};
  const Matrix3 both = chain.inverse().jacobian(chain(point)) * chain.jacobian(point);
  for (int axis = 0; axis < 3; ++axis) {
    EXPECT_LT(length(both.columns[axis] - Matrix3{}.columns[axis]), 1e-3);
  }
}

TEST_F(Chains, TheFlowOfARotatingVelocityIsARotation) {
  const Vec3 spin{0.1, -0.2, 0.15};
  const Transform turned =
      Transform::velocity(field_of(grid, [&](Vec3 at) { return cross(spin, at); }), 10);
  for (const Vec3& point : random_points(20, 4)) {
    EXPECT_LT(length(turned(point) - Matrix3::rotation(spin, length(spin)) * point), 1e-3);
  }
}

TEST_F(Chains, VoxelFieldsSurviveTheWayThereAndBack) {
  const auto device = open_test_device();
  const Grid moving{{20, 21, 22}, turn};
  const Tensor back = voxel_field(displacement_between(wavy, moving), grid, moving, *device);
  EXPECT_TRUE(same_volume({grid, 3, back.to_host()}, wavy, 2e-6));
  const Tensor integrated = integrate(Tensor::from_host(*device, back.shape(), wavy.values), 5);
  EXPECT_TRUE(
      same_volume({grid, 3, voxel_field(velocity_on(wavy, 5), grid, grid, *device).to_host()},
                  {grid, 3, integrated.to_host()}, 1e-5));
}

TEST_F(Chains, WholeGridsAgreeWithSinglePointsHoweverLongTheChain) {
  const auto ramp = [](const Vec3& at) { return dot(at, {0.1, -0.2, 0.3}); };
  const Image image =
      volume_of({Extent::cube(2), {Matrix3::diagonal(Vec3::all(200)), Vec3::all(-100)}}, ramp);
  Transform long_chain;
  for (int n = 0; n < 5; ++n) long_chain = long_chain.then(chain);
  const auto device = open_test_device();
  for (const auto& row : {std::pair{chain, 1e-4}, {long_chain, 1e-4}, {chain.inverse(), 4e-3}}) {
    const Transform& transform = row.first;
    const Image field = transform.as_field(target, device.get());
    EXPECT_TRUE(same_volume(
        field, field_of(field.grid, [&](Vec3 at) { return transform(at) - at; }), row.second));
    EXPECT_TRUE(same_volume(resample(image, transform, target, {.device = device.get()}),
                            volume_of(target, [&](Vec3 at) { return ramp(transform(at)); }),
                            row.second));
  }
}

TEST_F(Chains, ADenseFieldIsKeptAsItIs) {
  EXPECT_EQ(dense_field_of(bend)->values, wavy.values);
  EXPECT_EQ(bend.as_field(grid).values, wavy.values);
  EXPECT_EQ(dense_field_of(bend.then({})), dense_field_of(bend));
  for (const Transform& other : {Transform(), flow, chain, bend.inverse()}) {
    EXPECT_EQ(dense_field_of(other), nullptr);
  }
}

TEST_F(Chains, WhatMakesNoTransformIsRefused) {
  EXPECT_TRUE(
      fails_with([&] { Transform::displacement(wavy.channel(0)); }, {"1 channels", "expected 3"}));
  EXPECT_TRUE(fails_with([&] { Transform::velocity(wavy, -1); }, {"-1 squarings"}));
  EXPECT_TRUE(fails_with(
      [] {
        Transform({Matrix3::diagonal({1, 0, 1}), {}}).inverse();
      },
      {"no inverse"}));
  EXPECT_TRUE(fails_with([&] { resample({grid, 1, {1, 2}}, {}, grid); }, {"has 2 values"}));
  EXPECT_TRUE(fails_with([&] { chain.as_field({{3, 0, 2}, {}}); }, {"3x0x2"}));
}

TEST_F(Chains, AMapThatIsSingularUpToRoundingHasNoInverse) {
  const Matrix3 flat{{{{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}}}};
  EXPECT_TRUE(fails_with([&] { Transform({flat, {}}).inverse(); }, {"no inverse"}));
}

TEST_F(Chains, UnsoundImagesAndGridsAreRefused) {
  const TemporaryFolder folder;
  Image short_one = wavy;
  short_one.values.pop_back();
  Image flat = wavy;
  flat.grid.voxel_to_lps.linear.columns[1] = {};
  Image nowhere = wavy;
  nowhere.grid.voxel_to_lps.offset.y = NAN;
  for (const Image& image : {short_one, flat, nowhere}) {
    const bool is_short = image.values.size() < wavy.values.size();
    const std::string_view cause = is_short ? "values for" : "flat or not finite";
    EXPECT_TRUE(fails_with([&] { resample(image, {}, grid); }, {cause}));
    EXPECT_TRUE(fails_with([&] { Transform::displacement(image); }, {cause}));
    EXPECT_TRUE(fails_with([&] { Transform::velocity(image); }, {cause}));
    if (is_short) continue;
    EXPECT_TRUE(fails_with([&] { resample(wavy, {}, image.grid); }, {cause}));
    EXPECT_TRUE(fails_with([&] { bend.as_field(image.grid); }, {cause}));
    EXPECT_TRUE(fails_with([&] { write_transform(folder / "t.nii", bend, image.grid); }, {cause}));
  }
}

}  // namespace
}  // namespace voxwarp::test
