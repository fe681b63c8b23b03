#include "data/transform/warp_image.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/log.h"
#include "core/text.h"
#include "data/geometry/grid.h"
#include "data/statistics.h"
#include "data/transform/chain.h"
#include "data/volume.h"
#include "data/volume_content.h"

namespace voxwarp {
namespace {

/// How many of the image's voxels lie between neighbours of `grid`, along each of the image's axes.
/// It is a median over the grid, since a field squeezes some places and stretches others.
Vec3 sampling_steps(const Grid& image, const Transform& transform, const Grid& grid) {
  Matrix3 to_neighbours = grid.voxel_to_lps.linear;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid.extent[axis] == 1) to_neighbours.columns[axis] = {};
  }
  const Grid lattice = coarsened(grid, 5);
  std::vector<Matrix3> by_image_axis;
  for (int k = 0; k < lattice.extent.k; ++k) {
    for (int j = 0; j < lattice.extent.j; ++j) {
      for (int i = 0; i < lattice.extent.i; ++i) {
        const Matrix3 slope = transform.jacobian(lattice.voxel_to_lps(Vec3::of(i, j, k)));
        by_image_axis.push_back((image.lps_to_voxel().linear * slope * to_neighbours).transposed());
      }
    }
  }
  Vec3 steps;
  for (int axis = 0; axis < 3; ++axis)
    steps[axis] =
        median_of(by_image_axis, [&](const Matrix3& own) { return length(own.columns[axis]); });
  return steps;
}

/// By a Gaussian, which at the line's ends averages what is left of it.
void smooth(Image& image, int axis, double sigma) {
  const auto reach =
      static_cast<Index>(std::min<double>(std::ceil(3 * sigma), image.extent()[axis]));
  std::vector<double> taps(reach + 1);
  for (Index n = 0; n <= reach; ++n)
    taps[n] = std::exp(-0.5 * std::pow(static_cast<double>(n) / sigma, 2));
  filter_lines(image, axis, [&](std::vector<double>& line) {
    const std::vector<double> plain = line;
    for (Index at = 0; at < std::ssize(line); ++at) {
      double sum = 0;
      double weight = 0;
      const Index end = std::min(at + reach + 1, std::ssize(line));
      for (Index n = std::max<Index>(at - reach, 0); n < end; ++n) {
        sum += taps[std::abs(n - at)] * plain[n];
        weight += taps[std::abs(n - at)];
      }
      line[at] = sum / weight;
    }
  });
}

/// Nothing if no axis needs it. The Gaussian sets in gradually, and at half its height it tends to
/// be one step wide.
std::optional<Image> smoothed_for(const Image& image, const Vec3& steps) {
  constexpr double kLongestPlainStep = 2;
  constexpr double kSigmasPerStep = 0.42;
  constexpr double kNegligibleSigma = 0.2;
  std::optional<Image> smoothed;
  for (int axis = 0; axis < 3; ++axis) {
    const double excess = steps[axis] * steps[axis] - kLongestPlainStep * kLongestPlainStep;
    const double sigma = kSigmasPerStep * std::sqrt(std::max(excess, 0.0));
    if (!(sigma > kNegligibleSigma) || image.extent()[axis] == 1) continue;
    smooth(smoothed ? *smoothed : smoothed.emplace(image), axis, sigma);
  }
  return smoothed;
}

}  // namespace

Interpolation choose_interpolation(Image& image, std::optional<Interpolation> asked,
                                   std::string_view name) {
  if (asked && keeps_ids(*asked)) return *asked;
  const bool has_ids = looks_like_labels(image);
  if (has_ids && !asked) {
    log_info(
        "{} looks like a label map, so its ids are kept; linear interpolation would blend them",
        name);
    return Interpolation::nearest;
  }
  if (has_ids && label_ids(image).size() > 1)
    log_warning("{} looks like a label map, whose ids this interpolation blends", name);
  if (!image.large_ids.empty()) {
    for (float& value : image.values) value = static_cast<float>(image.id_of(value));
    image.large_ids.clear();
  }
  return asked.value_or(Interpolation::linear);
}

std::vector<bool> voxels_beyond_fields(const Transform& transform, const Grid& grid,
                                       Device* device) {
  std::vector<bool> beyond;
  const std::vector<Chain::Step>& steps = Chain::of(transform).steps;
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const auto* field = std::get_if<std::shared_ptr<const Field>>(&*step);
    if (field == nullptr || (*field)->beyond != Beyond::zero) continue;
    const Grid& own = (*field)->lps_mm.grid;
    if (step == steps.begin() && same_grid(own, grid)) continue;
    const Image reached =
        resample(Image::filled(resized(own, Extent::cube(1)), 1),
                 Chain::holding({steps.begin(), step}), grid, {Interpolation::nearest, 0, device});
    beyond.resize(reached.values.size());
    for (std::size_t n = 0; n < beyond.size(); ++n) beyond[n] = beyond[n] || reached.values[n] == 0;
  }
  return beyond;
}

Image warp_image(const Image& image, const Transform& transform, const Grid& grid,
                 const WarpOptions& options) {
  check_image(image, "the image to warp");
  check_grid(grid, "the result");
  const Interpolation interpolation = options.interpolation      ? *options.interpolation
                                      : looks_like_labels(image) ? Interpolation::nearest
                                                                 : Interpolation::linear;
  std::vector<float> fills(image.channels);
  for (int c = 0; c < image.channels; ++c)
    fills[c] = options.fill ? *options.fill : background_of(image, c);
  const bool has_one_fill = std::ranges::count(fills, fills[0]) == image.channels;

  const std::optional<Image> smoothed =
      keeps_ids(interpolation) ? std::nullopt
                               : smoothed_for(image, sampling_steps(image.grid, transform, grid));
  Image warped = resample(smoothed ? *smoothed : image, transform, grid,
                          {interpolation, has_one_fill ? fills[0] : NAN, options.device});

  const std::vector<bool> beyond = voxels_beyond_fields(transform, grid, options.device);
  if (has_one_fill && beyond.empty()) return warped;
  for (std::size_t n = 0; n < warped.values.size(); ++n) {
    if (std::isnan(warped.values[n]) || (!beyond.empty() && beyond[n / fills.size()]))
      warped.values[n] = fills[n % fills.size()];
  }
  return warped;
}

void warn_of_lost_ids(const Image& label, const Image& warped, std::string_view name) {
  if (!is_label_map(label) || !is_label_map(warped)) return;
  std::vector<LabelId> lost;
  std::ranges::set_difference(label_ids(label), label_ids(warped), std::back_inserter(lost));
  if (lost.empty()) return;
  log_warning(
      "the result lacks {} of {}: {}\n  they lie beyond its grid or between its voxels; a larger "
      "or "
      "finer reference would keep them",
      counted(lost.size(), "id"), name, fmt::join(lost, ", "));
}

}  // namespace voxwarp
