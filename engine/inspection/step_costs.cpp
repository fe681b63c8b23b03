#include "engine/inspection/step_costs.h"

#include <malloc.h>

#include <chrono>
#include <cmath>
#include <fstream>
#include <mutex>
#include <numeric>

#include "core/parallel/job.h"
#include "core/parallel/replica_group.h"
#include "core/random.h"
#include "data/dataset/scan_cache.h"
#include "data/preprocess/scan_plan.h"
#include "data/statistics.h"
#include "engine/batches.h"
#include "engine/training/learner.h"
#include "engine/training/stepper.h"
#include "engine/training/training_job.h"

namespace voxwarp {
namespace {

/// The boxes lie side by side along i, in a block at the centre that is moved by `shift` voxels.
Image boxes(Extent extent, int classes, int shift) {
  const double side = std::cbrt(std::min(0.1 * classes, 0.5));
  const auto across_block = [&](int at, int axis) {
    return ((at - shift + 0.5) / extent[axis] - 0.5) / side + 0.5;
  };
  const auto is_inside = [](double across) { return across >= 0 && across < 1; };
  Image label = Image::filled({extent, {}});
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      if (!is_inside(across_block(j, 1)) || !is_inside(across_block(k, 2))) continue;
      for (int i = 0; i < extent.i; ++i) {
        const double across = across_block(i, 0);
        if (is_inside(across))
          label.at(i, j, k) = 1 + std::floor(static_cast<float>(across * classes));
      }
    }
  }
  for (float& id : label.values) id = std::min(id, static_cast<float>(classes));
  return label;
}

std::shared_ptr<const Scan> synthetic_scan(const DataSetup& data, Extent extent, int shift) {
  RandomStream random({.sample = shift, .purpose = "synthetic pair"});
  Scan scan{.image = Image::filled({extent, {}}, 0, data.channels)};
  for (float& value : scan.image.values) {
    value = static_cast<float>(random.uniform(data.lowest_intensity, data.highest_intensity));
  }
  if (data.labels.classes > 0) scan.label = boxes(extent, data.labels.classes, shift);
  return std::make_shared<const Scan>(std::move(scan));
}

/// Plans two made-up scans on the network's grids, with the recipe's augmentation.
Prefetcher::Loader synthetic_pairs(const RecipeOptions& recipe) {
  const DataSetup& data = recipe.data;
  const auto plan = [&recipe, &data](const std::shared_ptr<const Scan>& scan, const PairItem& item,
                                     Side side) {
    const Grid& grid = scan->image.grid;
    Distortion distortion =
        draw_distortion(recipe.train.augmentation, item.sample.value(), side, grid);
    distortion.swapped_ids.clear();
    std::vector<LabelId> ids(data.labels.classes);
    std::iota(ids.begin(), ids.end(), 1);
    const IntensityMap unchanged{.bounds = {data.lowest_intensity, data.highest_intensity}};
    PlacedScan placed = without_values(
        {scan, std::vector(data.channels, unchanged), grid, distortion, LabelKind::classes, ids});
    if (const std::optional<PatchShape> shape = patch_of(recipe))
      placed.patch = std::make_shared<const PlacedScan>(plan_patch(*placed.plan, *shape, {}));
    return placed;
  };
  return [plan, moving = synthetic_scan(data, data.moving_extent, 1),
          fixed = synthetic_scan(data, data.fixed_extent, 0)](const PairItem& item) {
    return PlacedPair{plan(moving, item, Side::moving), plan(fixed, item, Side::fixed)};
  };
}

Batches synthetic_batches(int steps, int batch_size) {
  std::vector<PairItem> items(Index{steps} * batch_size);
  for (Index n = 0; n < std::ssize(items); ++n) items[n].sample = SampleKey{.position = n};
  return in_batches(items, batch_size);
}

class LoneReplica final : public ReplicaGroup {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void all_reduce(const Tensor&) override {}
  void all_reduce_on_host(std::span<double>) override {}
};

/// Takes a step for each batch, or until those after the first `untimed` have taken `seconds`.
StepCosts time_steps(const RecipeOptions& recipe, Job& job, const Prefetcher::Loader& pairs,
                     BatchParts parts, const Batches& batches, int profiled_steps, int untimed = 0,
                     double seconds = HUGE_VAL) {
  StepCosts costs;
  std::once_flag first_to_finish;
  job.run([&](Device& device, ReplicaGroup& group) {
    Learner learner(recipe, device, group, job.precision());
    MetricTotals totals(device, learner.metric_names());
    PairFeed feed(pairs, parts, batches, recipe.train, device, group,
                  loaders_per_replica(recipe.train, job));
    Stepper stepper(learner, totals, device);
    StepCosts own{.parameters = learner.network().parameters().count()};
    std::optional<OpProfile> profile;
    for (int step = 0; step < std::ssize(batches) &&
                       std::reduce(own.seconds.begin(), own.seconds.end()) < seconds;
         ++step) {
      if (step == std::ssize(batches) - profiled_steps) profile.emplace(device, own.profile);
      const auto start = std::chrono::steady_clock::now();
      stepper.take(feed.next(), step, 1);
      device.synchronize();
      // All the replicas go by the first one's clock, and so stop together.
      double took = group.rank() == 0 ? seconds_since(start) : 0;
      group.all_reduce_on_host({&took, 1});
      if (step >= untimed) own.seconds.push_back(took);
    }
    profile.reset();
    own.memory = device.memory().use();
    if (group.rank() == 0 || !job.writes()) std::call_once(first_to_finish, [&] { costs = own; });
  });
  return costs;
}

/// A dense segmentation keeps several volumes for each class.
double most_voxels_run(const RecipeOptions& recipe) {
  return 500'000.0 /
         (recipe.network.segments ? std::max(1.0, recipe.data.labels.classes / 25.0) : 1);
}

struct Measured {
  double voxels = 0;
  double step_bytes = 0;
  double parameters = 0;
};

/// On the recipe's grids, shrunk if they have more than `most_voxels`.
Measured measure(RecipeOptions recipe, Job& job, double most_voxels) {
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
          static_cast<double>(on_gpu ? costs.memory.peak_reserved
                                     : std::max(costs.memory.peak_in_use, costs.memory.reached)),
          static_cast<double>(costs.parameters)};
}

Measured measure_or_extrapolate(const RecipeOptions& recipe, Job& job) {
  const auto voxels = static_cast<double>(recipe.data.fixed_extent.voxels());
  Measured large = measure(recipe, job, most_voxels_run(recipe));
  if (large.voxels == voxels) return large;
  const Measured small = measure(recipe, job, most_voxels_run(recipe) / 3);
  if (small.voxels == large.voxels)
    return {voxels, large.step_bytes * voxels / large.voxels, large.parameters};
  const double bytes_per_voxel =
      (large.step_bytes - small.step_bytes) / (large.voxels - small.voxels);
  large.step_bytes += bytes_per_voxel * (voxels - large.voxels);
  return large;
}

}  // namespace

StepCosts run_synthetic_steps(const RecipeOptions& recipe, Job& job, int steps,
                              int profiled_steps) {
  return time_steps(recipe, job, synthetic_pairs(recipe),
                    {.labels = recipe.data.labels.classes > 0},
                    synthetic_batches(steps, recipe.train.batch_size), profiled_steps);
}

StepEstimate estimate_step(const RecipeOptions& recipe) {
  const TrainOptions& train = recipe.train;
  const DataSetup& data = recipe.data;
  const Precision precision = train.precision.value_or(Precision::tf32);
  gpu::CountingDevice device(precision);
  LoneReplica group;
  Learner learner(recipe, device, group, precision);
  MetricTotals totals(device, learner.metric_names());
  std::vector<PairBatch> shards;
  for (const Shard own : train.shards(train.batch_size, 0, 1)) {
    const auto scans = [&](Extent extent) {
      ScanBatch batch{Tensor::uninitialised(device, {own.count, extent, data.channels})};
      if (data.labels.classes == 0) return batch;
      batch.label = batch.image.like({own.count, extent, 1});
      batch.has_label = batch.image.like(Shape::per_sample(own.count));
      if (const std::optional<PatchShape> shape = patch_of(recipe)) {
        batch.patch = batch.image.like({own.count, shape->extent(), data.channels});
        batch.patch_label = batch.image.like({own.count, shape->extent(), 1});
        batch.patch_corner = batch.image.like(Shape::per_sample(own.count, 3));
      }
      return batch;
    };
    shards.push_back({scans(data.moving_extent), scans(data.fixed_extent)});
  }
  // The first step uploads the ops' tables.
  learner.step(shards, totals);
  device.take_counts();
  learner.step(shards, totals);
  return {device.take_counts(), precision, device.memory().use().peak_in_use};
}

double time_real_steps(const RecipeOptions& recipe, const Split& split, Job& job, double seconds) {
  // These make the plans, settle the memory pool, and on a GPU record the step.
  const int untimed = job.device_kind() == DeviceKind::gpu ? 3 : 2;
  const Batches batches = split.training_batches(recipe.train.seed, 0, recipe.train.batch_size);
  return Statistics(time_steps(recipe, job, std::bind_front(&Split::plan, split), parts_of(split),
                               batches, 0, untimed, seconds)
                        .seconds)
      .mean();
}

MemoryEstimate estimate_memory(const RecipeOptions& recipe, Job& job, const DatasetSummary& summary,
                               const DatasetOptions& options) {
  const Measured measured = measure_or_extrapolate(recipe, job);
  const double replicas = job.local_replicas();

  double all_scans = 0;
  double largest_scan = 0;
  int volumes_per_scan = 1;
  for (const SplitSummary& split : summary.splits) {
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
  // An epoch's pictures take a pair and its copy, and a field and a warped image. By then no pairs
  // are loaded ahead.
  const double pictures = 2 * pair_bytes + 2 * pair_voxels * sizeof(float);
  const double placed =
      std::max((prefetch_depth(loaders) + 1) * pairs_at_once * pair_bytes, pictures);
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

void expect_step_to_fit(const RecipeOptions& recipe, Job& job) {
  if (job.device_kind() == DeviceKind::gpu ||
      static_cast<double>(recipe.data.fixed_extent.voxels()) <= 2 * most_voxels_run(recipe)) {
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
