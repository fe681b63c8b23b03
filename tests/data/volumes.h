// Small volumes and fields with known content, and ways to compare them.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "data/volume.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {

/// Spacings of 0.8 x 1 x 2.5 mm, turned by 20 degrees about a skew axis, near the origin.
Grid oblique_grid(Extent extent);

Image volume_of(const Grid& grid, const std::function<double(const Vec3& lps)>& value_at);
/// Every value differs from its neighbours, in no pattern.
Image noise_volume(const Grid& grid, int channels = 1);
Image field_of(const Grid& grid, const std::function<Vec3(Vec3 lps)>& displacement);
/// Smooth and without folds; up to `amplitude_mm` along each axis.
Vec3 waves(const Vec3& lps, double amplitude_mm);

/// The same grid and channels, and no value further off than `tolerance`.
testing::AssertionResult same_volume(const Image& a, const Image& b, double tolerance = 0);

/// Runs tests/itk_oracle, and throws if it fails.
void run_itk(const std::string& mode, const std::vector<std::filesystem::path>& files);

}  // namespace voxwarp::test
