#include "engine/optimisation/template.h"

#include <algorithm>
#include <cmath>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/ops/axis_map.h"
#include "data/statistics.h"
#include "engine/batches.h"
#include "engine/optimisation/optimise.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

/// Enough for twelve numbers, at a tenth of a second a scan.
constexpr double kTemplateVoxels = 40'000;
constexpr int kMostScansAveraged = 24;
constexpr int kRounds = 2;

/// With scaled intensities, and each voxel the mean of eight samples.
Image thumbnail(const Image& scan, const IntensityMap& intensity, double spacing_mm,
                Device& device) {
  const Grid grid = at_spacing(reoriented(scan.grid, {}), spacing_mm);
  const Extent twice{2 * grid.extent.i, 2 * grid.extent.j, 2 * grid.extent.k};
  Image fine =
      resample(scan, {}, resized(grid, twice), {.fill = -HUGE_VALF, .device = &device}).channel(0);
  const ValueRange range = intensity.bounds;
  for (float& value : fine.values)
    value = (intensity(value) - range.low) / std::max(range.high - range.low, 1e-9F);
  return download_volume(resize(Tensor::from_host(device, {1, twice, 1}, fine.values), grid.extent),
                         0, grid);
}

Affine search(const Image& mean, Image small, const Losses& losses, Device& device) {
  const Pair pair{.fixed = {"the template", mean.channel(0), {}, mean.channel(1)},
                  .moving = {"a scan", std::move(small)}};
  const AffineStage stage{.losses = losses, .steps = 30, .restarts = {Alignment::centre}};
  return optimise(
             pair, align(pair, Alignment::mass), {stage}, device,
             {.intensity = {IntensityScaling::Kind::window, 0, 1}, .sampling = Sampling::quick})
      .linear.value();
}

/// Rounded as a checkpoint stores it, so that a resumed run and a prediction search alike.
Grid template_grid(const Vec3& middle, const Vec3& size_mm, double spacing_mm) {
  const double step = static_cast<float>(spacing_mm);
  Grid grid{{}, {Matrix3::diagonal(Vec3::all(step)), {}}};
  for (int axis = 0; axis < 3; ++axis) {
    grid.extent[axis] = std::max(2, static_cast<int>(std::lround(size_mm[axis] / step)));
    grid.voxel_to_lps.offset[axis] =
        static_cast<float>(middle[axis] - step * (grid.extent[axis] - 1) / 2);
  }
  return grid;
}

/// One of the scans that a template is the mean of.
struct Member {
  const ScanOutline* outline;
  Image small;
  Affine from_template;
};

Image mean_of(const std::vector<Member>& members, const Vec3& size_mm, double spacing_mm) {
  const auto count = static_cast<float>(members.size());
  Vec3 middle;
  for (const Member& member : members)
    middle = middle + (1 / count) * member.from_template.inverse()(member.small.grid.centre_lps());
  Image mean = Image::filled(template_grid(middle, size_mm, spacing_mm), 0, 2);
  for (const Member& member : members) {
    const Image seen =
        resample(member.small, Transform(member.from_template), mean.grid, {.fill = -1});
    for (std::size_t n = 0; n < seen.values.size(); ++n) {
      mean.values[2 * n] += std::max(seen.values[n], 0.0F);
      mean.values[2 * n + 1] += seen.values[n] >= 0 ? 1.0F : 0.0F;
    }
  }
  for (std::size_t n = 0; n < mean.values.size(); n += 2) {
    mean.values[n] /= std::max(mean.values[n + 1], 1.0F);
    mean.values[n + 1] = 2 * mean.values[n + 1] >= count ? 1 : 0;
  }
  return mean;
}

/// Moves the template's world so that the scans' linear maps average to the identity, and their
/// labels' middles to the origin. Otherwise the template would drift from round to round.
void recentre(std::vector<Member>& members) {
  const double share = 1 / static_cast<double>(members.size());
  Affine usual{Matrix3::diagonal({}), {}};
  for (const Member& member : members) {
    const Affine back = member.from_template.inverse();
    for (int axis = 0; axis < 3; ++axis)
      usual.linear.columns[axis] = usual.linear.columns[axis] + share * back.linear.columns[axis];
    const ScanOutline& scan = *member.outline;
    const Vec3 middle =
        scan.label_box ? scan.grid.voxel_to_lps(0.5 * (scan.label_box->low + scan.label_box->high))
                       : scan.centre_of_mass_lps;
    usual.offset = usual.offset + share * back(middle);
  }
  for (Member& member : members) member.from_template = member.from_template * usual;
}

Image make_template(const Survey& survey, Device& device) {
  const SplitSurvey& split = survey.splits.front();
  const std::vector<const ScanSummary*> scans = split.readable_scans();
  Vec3 size_mm;
  for (int axis = 0; axis < 3; ++axis) {
    size_mm[axis] = median_of(scans, [&](const ScanSummary* scan) {
      const Grid grid = reoriented(scan->outline.grid, {});
      if (grid.extent[axis] > 1) return grid.extent[axis] * grid.spacing_mm()[axis];
      throw InputError(
          "{} is a single slice\n  dataset.align: template is for volumes; choose another",
          scan->outline.name);
    });
  }
  // Small scans are still halved, since a thumbnail's voxel is a mean of eight.
  const double voxels =
      std::clamp(median_of(scans,
                           [](const ScanSummary* scan) {
                             return static_cast<double>(scan->outline.grid.extent.voxels()) / 8;
                           }),
                 kTemplateVoxels / 10, kTemplateVoxels);
  const double spacing_mm =
      static_cast<float>(std::cbrt(size_mm.x * size_mm.y * size_mm.z / voxels));
  std::vector<Member> members;
  const auto count = std::min<std::size_t>(scans.size(), kMostScansAveraged);
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t position = n * scans.size() / count;
    const ScanOutline& outline = scans[position]->outline;
    const auto scan = survey.cache->get(split.sampler.catalogue().scans[position]);
    members.push_back({&outline, thumbnail(scan->image, outline.intensities[0], spacing_mm, device),
                       Affine::translation(outline.centre_of_mass_lps)});
  }
  for (int round = 0; round < kRounds; ++round) {
    const Image mean = mean_of(members, size_mm, spacing_mm);
    for (Member& member : members)
      member.from_template =
          search(mean, member.small, pairwise_losses(survey.preprocessing.align_loss), device);
    recentre(members);
  }
  return mean_of(members, size_mm, spacing_mm);
}

}  // namespace

Affine align_to_template(const Image& scan, const IntensityMap& intensity,
                         const Preprocessing& preprocessing, Device& device) {
  if (!preprocessing.template_image)
    throw InputError("dataset.align is template, but the checkpoint was trained without one");
  const Image& mean = *preprocessing.template_image;
  return search(mean, thumbnail(scan, intensity, mean.grid.spacing_mm().x, device),
                pairwise_losses(preprocessing.align_loss), device);
}

void align_to_template(Survey& survey, int threads) {
  Preprocessing& preprocessing = survey.preprocessing;
  if (preprocessing.align != Align::to_template || survey.splits.empty()) return;
  const int callers_threads = cpu::thread_count();
  const auto device = open_cpu({.threads = threads});
  if (!preprocessing.template_image)
    preprocessing.template_image = std::make_shared<const Image>(make_template(survey, *device));
  for (SplitSurvey& split : survey.splits) {
    for (std::size_t n = 0; n < split.scans.size(); ++n) {
      ScanOutline& outline = split.scans[n].value().outline;
      const auto scan = survey.cache->get(split.sampler.catalogue().scans[n]);
      set_in_template(
          outline, *scan, preprocessing,
          align_to_template(scan->image, outline.intensities[0], preprocessing, *device));
    }
    warn_of_cuts(split, preprocessing);
  }
  cpu::use_threads(callers_threads);
}

}  // namespace voxwarp
