// The replicas that a recipe trains on, and the pairs that each is fed.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/parallel/job.h"
#include "data/dataset/dataset.h"
#include "data/dataset/prefetcher.h"
#include "engine/batches.h"
#include "engine/training/recipe.h"
#include "engine/training/train_options.h"

namespace voxwarp {

/// An InputError if the devices cannot be used, or are more than the batch has pairs for.
std::unique_ptr<Job> open_training_job(JobRequest request, const TrainOptions& train);

/// Logs each replica's device and share of the batch.
void announce_replicas(const Job& job, const TrainOptions& train);

/// Runs `work`. If a device runs out of memory, the error also says what to lower.
void with_memory_advice(const RecipeOptions& recipe, const Job& job,
                        const std::function<void()>& work);

using Batches = std::vector<std::vector<PairItem>>;

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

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
  /// `plan` is Split::plan, or the like. A GPU carries the plans out, and for the CPU the loaders
  /// do.
  PairFeed(const Prefetcher::Loader& plan, BatchParts parts,
           std::span<const std::vector<PairItem>> batches, const TrainOptions& train,
           Device& device, const ReplicaGroup& group, int loaders);
  PairFeed(const Split& split, std::span<const std::vector<PairItem>> batches,
           const TrainOptions& train, Device& device, const ReplicaGroup& group, int loaders);

  /// Its shard of each micro-batch of the next batch; without tensors if a shard is empty.
  std::vector<PairBatch> next();

 private:
  Device& device_;
  int micro_batches_;
  BatchParts parts_;
  Prefetcher prefetcher_;
};

/// If the labels are what takes the memory, what to do about it.
std::optional<std::string> advice_on_labels(const RecipeOptions& recipe);

}  // namespace voxwarp
