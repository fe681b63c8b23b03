#include "engine/training/pair_feed.h"

#include <algorithm>

#include "core/parallel/job.h"
#include "core/profile.h"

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

}  // namespace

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

PairFeed::PairFeed(const Split& split, std::span<const std::vector<PairItem>> batches,
                   const TrainOptions& train, const ReplicaGroup& group, int loaders)
    : parts_(parts_of(split)),
      prefetcher_(split, own_shards(batches, train, group),
                  {.workers = loaders, .depth = prefetch_depth(loaders)}) {}

PairBatch PairFeed::next(Device& device) {
  const OpScope op("waiting for data");
  const std::vector<PlacedPair> pairs = prefetcher_.next();
  return pairs.empty() ? PairBatch{} : upload_pairs(device, pairs, parts_);
}

}  // namespace voxwarp
