#pragma once

#include <span>
#include <vector>

#include "data/dataset/prefetcher.h"
#include "data/dataset/split.h"
#include "engine/batches.h"
#include "engine/training/train_options.h"

namespace voxwarp {

class Job;
class ReplicaGroup;

using Batches = std::vector<std::vector<PairItem>>;

/// The last batch may be short.
Batches in_batches(const std::vector<PairItem>& items, int batch_size);

BatchParts parts_of(const Split& split);

/// As many as `train` asks for. By default a GPU leaves its replica's cores to loading, and the CPU
/// needs most of them to compute.
int loaders_per_replica(const TrainOptions& train, const Job& job);

/// How many shards are loaded ahead of the one in use.
int prefetch_depth(int loaders);

/// Loads one replica's own pairs, in the background, and hands them to its device in order.
class PairFeed {
 public:
  PairFeed(const Split& split, std::span<const std::vector<PairItem>> batches,
           const TrainOptions& train, const ReplicaGroup& group, int loaders);

  /// Its shard of the next micro-batch; without tensors if that shard is empty.
  PairBatch next(Device& device);

 private:
  BatchParts parts_;
  Prefetcher prefetcher_;
};

}  // namespace voxwarp
