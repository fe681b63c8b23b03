#include "tests/data/volumes.h"

#include <cstdlib>
#include <numbers>
#include <random>

#include "core/error.h"
#include "tests/support/files.h"

namespace voxwarp::test {

Grid oblique_grid(Extent extent) {
  const Matrix3 turn = Matrix3::rotation({1, 2, 3}, 20 * std::numbers::pi / 180);
  Grid grid{extent, {turn * Matrix3::diagonal({0.8, 1, 2.5}), {}}};
  grid.voxel_to_lps.offset = Vec3{3, -2, 1.5} - grid.centre_lps();
  return grid;
}

Image volume_of(const Grid& grid, const std::function<double(const Vec3&)>& value_at) {
  Image volume = Image::filled(grid);
  for (int k = 0; k < grid.extent.k; ++k) {
    for (int j = 0; j < grid.extent.j; ++j) {
      for (int i = 0; i < grid.extent.i; ++i) {
        volume.at(i, j, k) = static_cast<float>(value_at(grid.voxel_to_lps(Vec3::of(i, j, k))));
      }
    }
  }
  return volume;
}

Image noise_volume(const Grid& grid, int channels) {
  Image volume = Image::filled(grid, 0, channels);
  std::minstd_rand random(1);
  for (float& value : volume.values) value = std::uniform_real_distribution<float>(-7, 12)(random);
  return volume;
}

Image field_of(const Grid& grid, const std::function<Vec3(Vec3)>& displacement) {
  Image field = Image::filled(grid, 0, 3);
  for (int axis = 0; axis < 3; ++axis) {
    const Image part = volume_of(grid, [&](const Vec3& at) { return displacement(at)[axis]; });
    for (std::size_t n = 0; n < part.values.size(); ++n)
      field.values[3 * n + axis] = part.values[n];
  }
  return field;
}

Vec3 waves(const Vec3& lps, double amplitude_mm) {
  const Vec3 phase = (0.5 / amplitude_mm) * lps;
  return amplitude_mm * Vec3{std::sin(phase.y + 1), std::sin(phase.z + 2), std::sin(phase.x)};
}

testing::AssertionResult same_volume(const Image& a, const Image& b, double tolerance) {
  if (!same_grid(a.grid, b.grid) || a.channels != b.channels) {
    return testing::AssertionFailure()
           << a.channels << " channels of " << to_string(a.grid) << " against " << b.channels
           << " of " << to_string(b.grid) << ", with centres "
           << length(a.grid.centre_lps() - b.grid.centre_lps()) << " mm apart";
  }
  for (std::size_t n = 0; n < a.values.size(); ++n) {
    if (std::abs(a.values[n] - b.values[n]) <= tolerance) continue;
    return testing::AssertionFailure()
           << "value " << n << ": " << a.values[n] << " against " << b.values[n];
  }
  return testing::AssertionSuccess();
}

void run_itk(const std::string& mode, const std::vector<std::filesystem::path>& files) {
  std::string command = "'" + (program_folder() / "itk-oracle").string() + "' " + mode;
  for (const auto& file : files) command += " '" + file.string() + "'";
  expect(std::system(command.c_str()) == 0, "failed: {}", command);
}

}  // namespace voxwarp::test
