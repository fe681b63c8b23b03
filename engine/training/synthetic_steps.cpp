#include "engine/training/synthetic_steps.h"

#include <chrono>
#include <cmath>

#include "core/parallel/job.h"
#include "core/random.h"
#include "engine/batches.h"
#include "engine/training/learner.h"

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

PlacedScan synthetic_scan(const DataSetup& data, Extent extent, int shift, RandomStream& random) {
  PlacedScan scan{.image = Image::filled({extent, {}})};
  for (float& value : scan.image.values) {
    value = static_cast<float>(random.uniform(data.lowest_intensity, data.highest_intensity));
  }
  if (data.labels.classes > 0) scan.label = boxes(extent, data.labels.classes, shift);
  return scan;
}

PairBatch synthetic_batch(Device& device, const DataSetup& data, Shard shard) {
  std::vector<PlacedPair> pairs;
  for (int n = shard.first; n < shard.first + shard.count; ++n) {
    RandomStream random({.sample = n, .purpose = "synthetic pair"});
    pairs.push_back({synthetic_scan(data, data.moving_extent, 1, random),
                     synthetic_scan(data, data.fixed_extent, 0, random)});
  }
  return upload_pairs(device, pairs, {.labels = data.labels.classes > 0});
}

}  // namespace

StepCosts run_synthetic_steps(const Recipe& recipe, Job& job, int steps, int profiled_steps) {
  using Clock = std::chrono::steady_clock;
  const TrainOptions& train = recipe.train;
  StepCosts costs;
  job.run([&](Device& device, ReplicaGroup& group) {
    Learner learner(recipe, device, group, job.precision());
    MetricTotals totals(device, learner.metric_names());
    std::vector<PairBatch> shards;
    for (const Shard own : train.shards(train.batch_size, group.rank(), group.size())) {
      shards.push_back(synthetic_batch(device, recipe.data, own));
    }

    std::vector<double> seconds;
    OpTimes times;
    std::optional<OpProfile> profile;
    for (int step = 0; step < steps; ++step) {
      if (step == steps - profiled_steps) profile.emplace(device, times);
      const Clock::time_point start = Clock::now();
      for (const PairBatch& shard : shards) learner.learn_from(shard, totals);
      learner.update(step, 1);
      device.synchronize();
      seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
    profile.reset();
    if (group.rank() == 0) {
      costs = {seconds, device.memory().use(), learner.network().parameters().count(), times};
    }
  });
  return costs;
}

}  // namespace voxwarp
