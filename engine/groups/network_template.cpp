#include "engine/groups/network_template.h"

#include <algorithm>
#include <cmath>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/ops/axis_map.h"
#include "data/statistics.h"
#include "engine/batches.h"
#include "engine/groups/unbiased_template.h"
#include "engine/optimisation/pipeline.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

/// Enough for twelve numbers, at a tenth of a second a scan.
constexpr double kTemplateVoxels = 40'000;
constexpr int kMostScansAveraged = 24;

/// Channels `first` to `first + count - 1`.
Image channels_of(const Image& image, int first, int count) {
  Image some = Image::filled(image.grid, 0, count);
  for (std::size_t n = 0; n < some.values.size(); ++n)
    some.values[n] = image.values[n / count * image.channels + first + n % count];
  return some;
}

/// With scaled intensities, and each voxel the mean of eight samples.
Image thumbnail(const Image& scan, const std::vector<IntensityMap>& intensities, double spacing_mm,
                Device& device) {
  const Grid grid = at_spacing(reoriented(scan.grid, {}), spacing_mm);
  const Extent twice{2 * grid.extent.i, 2 * grid.extent.j, 2 * grid.extent.k};
  Image fine = resample(scan, {}, resized(grid, twice), {.fill = -HUGE_VALF, .device = &device});
  const auto [low, high] = intensities[0].bounds;
  for (std::size_t n = 0; n < fine.values.size(); ++n)
    fine.values[n] =
        (intensities[n % scan.channels](fine.values[n]) - low) / std::max(high - low, 1e-9F);
  return download_volume(
      resize(Tensor::from_host(device, {1, twice, scan.channels}, fine.values), grid.extent), 0,
      grid);
}

Image make_template(const DatasetSummary& summary, Device& device) {
  const SplitSummary& split = summary.splits.front();
  const std::vector<const ScanSummary*> scans = split.readable_scans();
  for (const ScanSummary* scan : scans) {
    if (thin_axis(scan->outline.grid))
      throw InputError(
          "{} is a slice\n  dataset.align: template needs 3D scans; set it to mass or centre",
          scan->outline.name);
  }
  // Small scans are still halved, since a thumbnail's voxel is a mean of eight.
  const double voxels =
      std::clamp(median_of(scans,
                           [](const ScanSummary* scan) {
                             return static_cast<double>(scan->outline.grid.extent.voxels()) / 8;
                           }),
                 kTemplateVoxels / 10, kTemplateVoxels);
  const double spacing_mm = std::cbrt(
      median_of(scans, [](const ScanSummary* scan) { return volume_mm3(scan->outline.grid); }) /
      voxels);

  std::vector<UnbiasedTemplate::Source> sources(
      std::min<std::size_t>(scans.size(), kMostScansAveraged));
  const auto position_of = [&](std::size_t n) { return n * scans.size() / sources.size(); };
  for (std::size_t n = 0; n < sources.size(); ++n) {
    const ScanOutline& outline = scans[position_of(n)]->outline;
    const auto scan = summary.cache->get(split.sampler.scan_list().scans[position_of(n)]);
    sources[n] = {outline.name, [small = thumbnail(scan->image, outline.intensities, spacing_mm,
                                                   device)] { return small; }};
  }
  UnbiasedTemplate mean(sources, device);
  // No scan is stretched to fit another: the first mean is of their poses alone.
  Pipeline posing = prealignment(summary.preprocessing);
  Pipeline stretching = posing;
  stretching.stages = {posing.stages.back()};
  posing.stages.pop_back();
  for (const Pipeline& round : {posing, stretching, stretching}) mean.linear_round(round, true);

  const Image values = mean.image(0);
  const auto count = static_cast<double>(sources.size());
  Image stored = Image::filled(values.grid, 0, values.channels + 1);
  for (std::size_t n = 0; n < values.values.size(); ++n) {
    float* voxel = &stored.values[n / values.channels * stored.channels];
    voxel[n % values.channels] = values.values[n];
    voxel[values.channels] = 2 * mean.coverage()[n] >= count ? 1 : 0;
  }
  Vec3 offset = values.grid.voxel_to_lps.offset;
  for (std::size_t n = 0; n < sources.size(); ++n) {
    const ScanOutline& scan = scans[position_of(n)]->outline;
    const Vec3 middle =
        scan.label_box ? scan.grid.voxel_to_lps(0.5 * (scan.label_box->low + scan.label_box->high))
                       : scan.centre_of_mass_lps;
    offset =
        offset - (1 / count) * mean.registration_of(scan.name).linear.value().inverse()(middle);
  }
  // Rounded as a checkpoint stores it, so that a resumed run and a prediction search alike.
  const auto rounded = [](const Vec3& mm) {
    return Vec3{static_cast<float>(mm.x), static_cast<float>(mm.y), static_cast<float>(mm.z)};
  };
  stored.grid.voxel_to_lps = {Matrix3::diagonal(rounded(values.grid.spacing_mm())),
                              rounded(offset)};
  return stored;
}

}  // namespace

Affine align_to_template(const Image& scan, const std::vector<IntensityMap>& intensities,
                         const Preprocessing& preprocessing, Device& device) {
  if (!preprocessing.template_image)
    throw InputError("dataset.align is template, but the checkpoint was trained without one");
  const Image& mean = *preprocessing.template_image;
  // A template may have fewer channels than the scans.
  const int channels = std::min(mean.channels - 1, scan.channels);
  const Pair pair{.fixed = {"the template",
                            channels_of(mean, 0, channels),
                            {},
                            mean.channel(mean.channels - 1)},
                  .moving = {"a scan", channels_of(thumbnail(scan, intensities,
                                                             mean.grid.spacing_mm().x, device),
                                                   0, channels)}};
  return prealignment(preprocessing).run(pair, device).linear.value();
}

void align_scans_to_template(DatasetSummary& summary, int threads) {
  Preprocessing& preprocessing = summary.preprocessing;
  if (preprocessing.prealignment != Prealignment::to_template || summary.splits.empty()) return;
  const int callers_threads = cpu::thread_count();
  const auto device = open_cpu({.threads = threads});
  if (!preprocessing.template_image)
    preprocessing.template_image = std::make_shared<const Image>(make_template(summary, *device));
  for (SplitSummary& split : summary.splits) {
    for (std::size_t n = 0; n < split.scans.size(); ++n) {
      ScanOutline& outline = split.scans[n].value().outline;
      const auto scan = summary.cache->get(split.sampler.scan_list().scans[n]);
      set_in_template(outline, *scan, preprocessing,
                      align_to_template(scan->image, outline.intensities, preprocessing, *device));
    }
    warn_of_cuts(split, preprocessing);
  }
  cpu::use_threads(callers_threads);
}

}  // namespace voxwarp
