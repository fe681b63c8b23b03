#include "engine/inspection/memory_estimate.h"

#include <malloc.h>

#include <cmath>
#include <fstream>

#include "core/parallel/job.h"
#include "data/dataset/memory_limit.h"
#include "engine/training/pair_feed.h"
#include "engine/training/synthetic_steps.h"

namespace voxwarp {
namespace {

constexpr double kMostVoxelsRun = 500'000;

struct Measured {
  double voxels = 0;
  double step_bytes = 0;
  double parameters = 0;
};

/// On the recipe's grids, shrunk if they have more than `most_voxels`.
Measured measure(Recipe recipe, Job& job, double most_voxels) {
  const double scale =
      std::cbrt(most_voxels / static_cast<double>(recipe.data.fixed_extent.voxels()));
  for (Extent* extent : {&recipe.data.moving_extent, &recipe.data.fixed_extent}) {
    for (int axis = 0; axis < 3 && scale < 1; ++axis) {
      // A multiple of 8 halves without rounding, which would weigh more here than on the full grid.
      const int shrunk =
          8 * std::max(static_cast<int>(std::lround((*extent)[axis] * scale / 8)), 1);
      (*extent)[axis] = std::min((*extent)[axis], shrunk);
    }
  }
  const StepCosts costs = run_synthetic_steps(recipe, job, 1);
  // The host backs a page only once it is touched; a GPU gives all that is reserved.
  const bool on_gpu = job.device_kind() == DeviceKind::gpu;
  return {static_cast<double>(recipe.data.fixed_extent.voxels()),
          static_cast<double>(on_gpu ? costs.memory.peak_reserved : costs.memory.peak_in_use),
          static_cast<double>(costs.parameters)};
}

Measured measure_or_extrapolate(const Recipe& recipe, Job& job) {
  const auto voxels = static_cast<double>(recipe.data.fixed_extent.voxels());
  Measured large = measure(recipe, job, kMostVoxelsRun);
  if (large.voxels == voxels) return large;
  const Measured small = measure(recipe, job, kMostVoxelsRun / 3);
  const double bytes_per_voxel =
      (large.step_bytes - small.step_bytes) / (large.voxels - small.voxels);
  large.step_bytes += bytes_per_voxel * (voxels - large.voxels);
  return large;
}

}  // namespace

MemoryEstimate estimate_memory(const Recipe& recipe, Job& job, const Survey& survey,
                               const DatasetOptions& options) {
  const Measured measured = measure_or_extrapolate(recipe, job);
  const double replicas = job.local_replicas();

  double all_scans = 0;
  double largest_scan = 0;
  int volumes_per_scan = 1;
  for (const SplitSurvey& split : survey.splits) {
    if (split.name == SplitName::test) continue;
    for (const ScanSummary* scan : split.readable_scans()) {
      all_scans += static_cast<double>(scan->bytes);
      largest_scan = std::max(largest_scan, static_cast<double>(scan->bytes));
      volumes_per_scan =
          std::max(volumes_per_scan, 1 + (scan->label ? 1 : 0) + (scan->outline.mask_box ? 1 : 0));
    }
  }
  const auto capacity =
      static_cast<double>(kMegabyte * cache_capacity_mb(options, job.processes_on_machine()));

  const TrainOptions& train = recipe.train;
  const int loaders = loaders_per_replica(train, job);
  const auto pair_voxels =
      static_cast<double>(recipe.data.moving_extent.voxels() + recipe.data.fixed_extent.voxels());
  const double pairs_at_once = train.most_replicas() * replicas / job.replicas();
  const double pair_bytes = pair_voxels * volumes_per_scan * sizeof(float);
  // An epoch's pictures take a pair and its copy, and a field and a warped image.
  const double pictures = 2 * pair_bytes + 2 * pair_voxels * sizeof(float);
  const double placed = (prefetch_depth(loaders) + 1) * pairs_at_once * pair_bytes + pictures;
  const double uncached = all_scans > capacity ? 2 * largest_scan * loaders * replicas : 0;

  // Saving copies the weights and the optimiser's moments to the host.
  const double checkpoint = measured.parameters * sizeof(float) * 3;
  malloc_trim(0);
  return {.step = measured.step_bytes,
          .host_steps = job.device_kind() == DeviceKind::gpu ? 0 : measured.step_bytes * replicas,
          .cache = std::min(all_scans, capacity),
          .loading = placed + uncached,
          .program = process_bytes("VmRSS:") + checkpoint};
}

void expect_step_to_fit(const Recipe& recipe, Job& job) {
  if (job.device_kind() == DeviceKind::gpu ||
      static_cast<double>(recipe.data.fixed_extent.voxels()) <= 2 * kMostVoxelsRun) {
    return;
  }
  const double needed = measure_or_extrapolate(recipe, job).step_bytes * job.local_replicas();
  const auto limit = static_cast<double>(memory_limit_bytes());
  if (needed > limit) {
    throw OutOfMemory("a step needs about {:.0f} MB of memory, and this process may use {:.0f} MB",
                      needed / kMegabyte, limit / kMegabyte);
  }
}

double process_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stod(line.substr(key.size())) * 1024;
  }
  throw RunError("/proc/self/status does not give this process's memory");
}

}  // namespace voxwarp
