// What a model makes of its options.
#include "models/model.h"

#include <gtest/gtest.h>

#include "engine/config/yaml.h"
#include "models/layers/control_points.h"
#include "tests/support/messages.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

constexpr Extent kGrid{13, 10, 11};

Model model_of(const std::string& train) {
  Setting config = parse_yaml(train, "");
  return {Options(config), {kGrid, kGrid}};
}

TEST(ModelOptions, ControlPointsRestrictTheBackbonesField) {
  const auto device = open_test_device();
  const PairBatch batch{{noise({1, kGrid, 1}, 1).on(*device)},
                        {noise({1, kGrid, 1}, 2).on(*device)}};
  const auto field_with = [&](std::string_view spacing) {
    Model model = model_of(
        fmt::format("backbone: {{name: pyramid, channels: [4], control_points: {}}}", spacing));
    model.parameters().allocate(*device, 1);
    const Tensor& weights = model.parameters().weights();
    weights.upload<float>(noise(weights.shape(), 3).values);
    return model.forward(batch, {}).ddf;
  };
  const Tensor dense = field_with("false");
  EXPECT_EQ(field_with("3").to_host(), through_control_points(dense, {3, 3, 3}).to_host());
  EXPECT_EQ(field_with("[2, 4, 3]").to_host(), through_control_points(dense, {2, 4, 3}).to_host());
  EXPECT_NE(field_with("3").to_host(), dense.to_host());
}

TEST(ModelOptions, ControlPointsAreRefusedWhereThereIsNoDenseField) {
  EXPECT_TRUE(fails_with([] { model_of("backbone: {name: global, control_points: 4}"); },
                         {"backbone.control_points", "affine"}));
  EXPECT_TRUE(fails_with(
      [] { model_of("{method: conditional, backbone: {name: unet, control_points: 4}}"); },
      {"backbone.control_points", "no field"}));
  EXPECT_NO_THROW(model_of("backbone: {name: global, control_points: false}"));
}

}  // namespace
}  // namespace voxwarp::test
