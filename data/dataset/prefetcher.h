#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "data/dataset/dataset.h"

namespace voxwarp {

struct PrefetchOptions {
  int workers = 1;
  /// How many batches may be loaded ahead of the one last taken.
  int depth = 2;
};

/// Loads batches on background threads and hands them out in order.
class Prefetcher {
 public:
  using Loader = std::function<PlacedPair(const PairItem&)>;

  /// A batch may be empty.
  Prefetcher(Loader load, std::vector<std::vector<PairItem>> batches, PrefetchOptions options = {});
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  /// Waits only for the pairs that are being loaded.
  ~Prefetcher();

  /// Waits for the next batch, or throws what loading it threw. Call it once for each batch.
  std::vector<PlacedPair> next();

 private:
  struct Batch {
    std::vector<PairItem> items;
    std::vector<PlacedPair> pairs;
    std::size_t started = 0;
    std::size_t finished = 0;
    std::exception_ptr error;
  };

  void work(const std::stop_token& stop);

  Loader load_;
  std::size_t depth_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Batch> batches_;
  std::size_t loading_ = 0;
  std::size_t taken_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace voxwarp
