#include "engine/inspection/symmetry.h"
#include "engine/metrics/scorer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace voxwarp {
namespace {

std::vector<double> values_of(const Image& scan) {
  std::vector<double> values(scan.values.begin(), scan.values.end());
  if (!scan.large_ids.empty()) {
    for (double& value : values) value = static_cast<double>(scan.id_of(static_cast<float>(value)));
  }
  return values;
}

std::vector<double> mirrored(const std::vector<double>& values, Extent extent, int axis,
                             const std::vector<LabelId>& swapped) {
  std::map<double, double> twins;
  for (std::size_t n = 0; n < swapped.size(); ++n)
    twins[static_cast<double>(swapped[n])] = static_cast<double>(swapped[n ^ 1U]);
  std::vector<double> image(values.size());
  for (Index n = 0; n < std::ssize(values); ++n) {
    const Index place = n / extent.stride(axis) % extent[axis];
    const double value = values[n + (extent[axis] - 1 - 2 * place) * extent.stride(axis)];
    image[n] = twins.contains(value) ? twins[value] : value;
  }
  return image;
}

}  // namespace

std::optional<std::vector<LabelId>> match_mirror_images(const std::vector<LabelMoments>& labels,
                                                        int axis) {
  constexpr double kMostVolumeRatio = 1.7;
  constexpr double kMostUnlikeness = 0.1;
  double volume = 0;
  double midline = 0;
  for (const LabelMoments& label : labels) volume += label.volume_mm3;
  for (const LabelMoments& label : labels)
    midline += label.volume_mm3 / volume * label.centre_mm[axis];
  std::vector<std::tuple<double, std::size_t, std::size_t>> candidates;
  for (std::size_t a = 0; a < labels.size(); ++a) {
    Vec3 image = labels[a].centre_mm;
    image[axis] = 2 * midline - image[axis];
    for (std::size_t b = a; b < labels.size(); ++b) {
      const double ratio = std::abs(std::log(labels[a].volume_mm3 / labels[b].volume_mm3));
      const double miss = length(image - labels[b].centre_mm);
      const double near = std::max(0.5 * std::cbrt(labels[a].volume_mm3), 0.08 * std::cbrt(volume));
      // A small label near the midline lies close to its own image too, but closer to its twin's.
      if (miss < near && ratio < std::log(kMostVolumeRatio))
        candidates.emplace_back(miss * (1 + ratio), a, b);
    }
  }
  std::ranges::sort(candidates);
  std::vector<bool> is_matched(labels.size());
  std::vector<LabelId> swapped;
  double matched = 0;
  double twinned = 0;
  double unlikeness = 0;
  for (const auto& [cost, a, b] : candidates) {
    if (is_matched[a] || is_matched[b]) continue;
    is_matched[a] = is_matched[b] = true;
    matched += labels[a].volume_mm3 + (a == b ? 0 : labels[b].volume_mm3);
    if (a == b) continue;
    swapped.insert(swapped.end(), {labels[a].id, labels[b].id});
    twinned += labels[a].volume_mm3;
    unlikeness += labels[a].volume_mm3 * std::abs(std::log(labels[a].sprawl / labels[b].sprawl));
  }
  return matched > 0.99 * volume && unlikeness <= kMostUnlikeness * twinned ? std::optional(swapped)
                                                                            : std::nullopt;
}

double asymmetry_of(const std::vector<Image>& scans, int axis,
                    const std::optional<std::vector<LabelId>>& swapped) {
  // Scans that are nearly copies of each other would make much of the slightest asymmetry.
  constexpr double kLeastVariation = 0.1;
  const auto distance = [&](double a, double b) {
    return swapped ? (a == b ? 0 : 1) : (a - b) * (a - b);
  };
  double plain = 0;
  double turned = 0;
  double slack = 0;
  for (const Image& scan : scans) {
    const std::vector<double> own = values_of(scan);
    const std::vector<double> image =
        mirrored(own, scan.extent(), axis, swapped.value_or(std::vector<LabelId>{}));
    for (const Image& another : scans) {
      if (&another == &scan) continue;
      const std::vector<double> other = values_of(another);
      for (std::size_t n = 0; n < own.size(); ++n) {
        plain += distance(own[n], other[n]);
        turned += distance(image[n], other[n]);
        slack += kLeastVariation * distance(0, other[n]);
      }
    }
  }
  return slack > 0 ? 1 + (turned - plain) / std::max(plain, slack) : 1;
}

double mirror_correlation(const Image& scan, int axis) {
  const std::vector<double> image = mirrored(values_of(scan), scan.extent(), axis, {});
  return correlation(scan, {scan.grid, 1, {image.begin(), image.end()}}).value_or(1);
}

}  // namespace voxwarp
