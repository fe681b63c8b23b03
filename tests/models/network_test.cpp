// What a network makes of its options.
#include "models/network.h"

#include <gtest/gtest.h>

#include <array>

#include "core/ops/arithmetic.h"
#include "engine/config/yaml.h"
#include "models/layers/layers.h"
#include "tests/support/messages.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

constexpr Extent kGrid{13, 10, 11};

Network network_of(const std::string& train) {
  return {from_config<NetworkOptions>(parse_yaml(train, "")), {kGrid, kGrid}};
}

TEST(NetworkOptions, ControlPointsRestrictTheBackbonesField) {
  const auto device = open_test_device();
  const PairBatch batch{{noise({1, kGrid, 1}, 1).on(*device)},
                        {noise({1, kGrid, 1}, 2).on(*device)}};
  const auto field_with = [&](std::string_view spacing) {
    Network network = network_of(
        fmt::format("backbone: {{name: pyramid, channels: [4], control_points: {}}}", spacing));
    network.parameters().allocate(*device, 1);
    const Tensor& weights = network.parameters().weights();
    weights.upload<float>(noise(weights.shape(), 3).values);
    return network.forward(batch, {}).ddf;
  };
  const Tensor dense = field_with("false");
  EXPECT_EQ(field_with("3").to_host(), through_control_points(dense, {3, 3, 3}).to_host());
  EXPECT_EQ(field_with("[2, 4, 3]").to_host(), through_control_points(dense, {2, 4, 3}).to_host());
  EXPECT_NE(field_with("3").to_host(), dense.to_host());
}

TEST(NetworkOptions, ControlPointsAreRefusedWhereThereIsNoDenseField) {
  EXPECT_TRUE(fails_with([] { network_of("backbone: {name: global, control_points: 4}"); },
                         {"backbone.control_points", "affine"}));
  EXPECT_TRUE(fails_with(
      [] { network_of("{method: conditional, backbone: {name: unet, control_points: 4}}"); },
      {"backbone.control_points", "no field"}));
  EXPECT_NO_THROW(network_of("backbone: {name: global, control_points: false}"));
}

TEST(NetworkOptions, OptionsMadeInCodeAreChecked) {
  const auto making = [](const NetworkOptions& options) {
    return [options] { const Network network(options, {kGrid, kGrid}); };
  };
  EXPECT_TRUE(fails_with(making({.backbone = backbone::Pyramid{.channels = {}}}),
                         {"backbone.channels is []"}));
  EXPECT_TRUE(fails_with(making({.backbone = backbone::Local{.encoder = {.depth = 2}}}),
                         {"backbone.depth is 2", "expected 3"}));
  EXPECT_TRUE(
      fails_with(making({.control_points = {2, 2}}), {"backbone.control_points is [2, 2]"}));
}

TEST(EveryBackbone, SeesEachChannelOfBothImages) {
  constexpr Shape kImage{1, kGrid, 3};
  const auto device = open_test_device();
  for (const BackboneOptions& chosen : alternatives_of(BackboneOptions{})) {
    Network network({.backbone = chosen},
                    {.moving_extent = kGrid, .fixed_extent = kGrid, .channels = 3});
    network.parameters().allocate(*device, 1);
    // Heads start at zero, which would hide the input.
    const Tensor& weights = network.parameters().weights();
    add_into(weights, weights, noise(weights.shape(), 3, -0.02, 0.02).on(*device));
    const auto field_of = [&](const std::array<Sample, 2>& images) {
      return network.forward({{images[0].on(*device)}, {images[1].on(*device)}}, {}).ddf.to_host();
    };
    const std::array images{noise(kImage, 1), noise(kImage, 2)};
    const std::vector<float> field = field_of(images);
    ASSERT_EQ(std::ssize(field), 3 * kGrid.voxels());
    for (int n = 0; n < 6; ++n) {
      std::array changed = images;
      for (Index voxel = 0; voxel < kGrid.voxels(); ++voxel)
        changed[n / 3].values[3 * voxel + n % 3] *= -1;
      EXPECT_GT(relative_error(field_of(changed), field), 1e-4)
          << name_of(chosen) << ", channel " << n;
    }
  }
}

}  // namespace
}  // namespace voxwarp::test
