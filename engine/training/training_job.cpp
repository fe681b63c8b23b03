#include "engine/training/training_job.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/log.h"
#include "core/memory_pool.h"
#include "core/parallel/job.h"
#include "core/profile.h"
#include "data/preprocess/scan_plan.h"

namespace voxwarp {
namespace {

Batches own_shards(std::span<const std::vector<PairItem>> batches, const TrainOptions& train,
                   const ReplicaGroup& group) {
  Batches shards;
  for (const std::vector<PairItem>& batch : batches) {
    for (const Shard own :
         train.shards(static_cast<int>(batch.size()), group.rank(), group.size())) {
      const auto first = batch.begin() + own.first;
      shards.emplace_back(first, first + own.count);
    }
  }
  return shards;
}

Prefetcher::Loader loader_for(const Device& device, const Prefetcher::Loader& plan) {
  if (device.kind() == DeviceKind::gpu) return plan;
  return [plan](const PairItem& item) {
    PlacedPair pair = plan(item);
    return PlacedPair{with_values(std::move(pair.moving)), with_values(std::move(pair.fixed))};
  };
}

}  // namespace

std::unique_ptr<Job> open_training_job(JobRequest request, const TrainOptions& train) {
  request.most_replicas = train.most_replicas();
  request.precision = train.precision;
  request.deterministic = train.deterministic;
  auto job = std::make_unique<Job>(request);
  if (job->replicas() > train.most_replicas()) {
    const bool accumulates = train.accumulate > 1;
    throw InputError(
        "a batch of {}{} cannot give each of {} replicas a pair\n"
        "  batch_size is the global batch: use --set train.preprocess.batch_size={} or more,{} or "
        "use fewer replicas",
        train.batch_size, accumulates ? fmt::format(" in {} micro-batches", train.accumulate) : "",
        job->replicas(), job->replicas() * train.accumulate,
        accumulates ? " lower train.accumulate," : "");
  }
  return job;
}

void announce_replicas(const Job& job, const TrainOptions& train) {
  for (int replica = 0; replica < job.replicas(); ++replica) {
    std::vector<int> sizes;
    for (const Shard own : train.shards(train.batch_size, replica, job.replicas())) {
      sizes.push_back(own.count);
    }
    log_info("replica {}: {}, batch {} of {}, {}", replica, job.device_names()[replica],
             fmt::join(sizes, " + "), train.batch_size, to_string(job.precision()));
  }
}

std::optional<std::string> advice_on_labels(const RecipeOptions& recipe) {
  constexpr int kManyClasses = 16;
  if (!recipe.network.segments || recipe.data.labels.classes < kManyClasses) return std::nullopt;
  return fmt::format(
      "train.loss.segmentation: dice keeps volumes for each of the {} labels: use {{name: "
      "sampled}}, or "
      "fewer dataset.labels",
      recipe.data.labels.classes);
}

void with_memory_advice(const RecipeOptions& recipe, const Job& job,
                        const std::function<void()>& work) {
  try {
    work();
  } catch (const OutOfMemory& error) {
    const TrainOptions& train = recipe.train;
    std::vector<std::string> remedies;
    if (const auto advice = advice_on_labels(recipe)) remedies.push_back(*advice);
    if (train.most_replicas() > job.replicas()) {
      remedies.push_back(fmt::format("lower train.preprocess.batch_size ({})", train.batch_size));
      remedies.push_back(fmt::format("raise train.accumulate ({})", train.accumulate));
    }
    if (job.device_kind() == DeviceKind::gpu &&
        activation_type(job.precision()) == DType::float32) {
      remedies.emplace_back("set train.precision to mixed_bfloat16 or mixed_float16");
    }
    remedies.push_back(fmt::format("lower the image shape ({}) or the backbone's channels",
                                   to_string(recipe.data.fixed_extent)));
    throw OutOfMemory("{}\n  {}", error.what(), fmt::join(remedies, ", or "));
  }
}

Batches in_batches(const std::vector<PairItem>& items, int batch_size) {
  Batches batches;
  for (std::size_t n = 0; n < items.size(); ++n) {
    if (n % batch_size == 0) batches.emplace_back();
    batches.back().push_back(items[n]);
  }
  return batches;
}

BatchParts parts_of(const Split& split) {
  return {split.has_labels(), split.has_masks(), split.has_points()};
}

int loaders_per_replica(const TrainOptions& train, const Job& job) {
  if (train.loaders > 0) return train.loaders;
  constexpr int kComputingThreadsPerLoader = 8;
  constexpr int kMostLoaders = 16;
  const int threads = job.threads_per_replica();
  const bool on_gpu = job.device_kind() == DeviceKind::gpu;
  return std::clamp(on_gpu ? threads - 1 : threads / kComputingThreadsPerLoader, 1, kMostLoaders);
}

int prefetch_depth(int loaders) { return std::max(2, loaders); }

PairFeed::PairFeed(const Prefetcher::Loader& plan, BatchParts parts,
                   std::span<const std::vector<PairItem>> batches, const TrainOptions& train,
                   Device& device, const ReplicaGroup& group, int loaders)
    : device_(device),
      micro_batches_(train.accumulate),
      parts_(parts),
      prefetcher_(loader_for(device, plan), own_shards(batches, train, group),
                  {.workers = loaders, .depth = prefetch_depth(loaders)}) {}

PairFeed::PairFeed(const Split& split, std::span<const std::vector<PairItem>> batches,
                   const TrainOptions& train, Device& device, const ReplicaGroup& group,
                   int loaders)
    : PairFeed([split](const PairItem& item) { return split.plan(item); }, parts_of(split), batches,
               train, device, group, loaders) {}

std::vector<PairBatch> PairFeed::next() {
  const OpScope op("waiting for data");
  std::vector<PairBatch> shards(micro_batches_);
  for (PairBatch& shard : shards) {
    const std::vector<PlacedPair> pairs = prefetcher_.next();
    if (!pairs.empty()) shard = upload_pairs(device_, pairs, parts_);
    // A GPU replays its step only while the batches have the same parts.
    if (shard.fixed.seen && device_.kind() == DeviceKind::gpu) parts_.seen = true;
  }
  return shards;
}

}  // namespace voxwarp
