#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "data/preprocess/preprocessing.h"

namespace voxwarp {
namespace {

/// The value that becomes 1, with 1% of the voxels at 20,000 and the rest from `value`.
template <class Value>
float top_beside_a_bright_object(const Value& value) {
  Image image = Image::filled({{41, 37, 33}, {}});
  for (std::size_t n = 0; n < image.values.size(); ++n)
    image.values[n] = n < image.values.size() / 100 ? 20'000 : value(static_cast<float>(n));
  const IntensityMap map = fit_intensity_maps(image, {IntensityScaling::Kind::robust})[0];
  return map.origin + map.width;
}

TEST(RobustScaling, FollowsAnatomyBesideABrightObjectButNotNoiseAroundASmallSubject) {
  EXPECT_NEAR(top_beside_a_bright_object([](float x) { return 50 + 50 * std::sin(0.2F * x); }), 200,
              10);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> noise(0, 100);
  EXPECT_NEAR(top_beside_a_bright_object([&](float) { return noise(random); }), 20'000, 1);
}

}  // namespace
}  // namespace voxwarp
