#include "data/dataset/prefetcher.h"

#include <utility>

#include "core/cpu/threads.h"
#include "core/error.h"

namespace voxwarp {

Prefetcher::Prefetcher(Loader load, std::vector<std::vector<PairItem>> batches,
                       PrefetchOptions options)
    : load_(std::move(load)), depth_(options.depth), batches_(batches.size()) {
  expect(options.workers > 0 && options.depth > 0, "Prefetcher: {} workers and a depth of {}",
         options.workers, options.depth);
  for (std::size_t n = 0; n < batches.size(); ++n) batches_[n].items = std::move(batches[n]);
  for (int n = 0; n < options.workers; ++n) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

Prefetcher::~Prefetcher() {
  for (std::jthread& worker : workers_) worker.request_stop();
}

std::vector<PlacedPair> Prefetcher::next() {
  std::unique_lock lock(mutex_);
  expect(taken_ < batches_.size(), "Prefetcher: all {} batches have been taken", batches_.size());
  Batch& batch = batches_[taken_];
  changed_.wait(lock, [&] { return batch.finished == batch.items.size(); });
  ++taken_;
  changed_.notify_all();
  if (batch.error) std::rethrow_exception(batch.error);
  return std::move(batch.pairs);
}

void Prefetcher::work(const std::stop_token& stop) {
  // The workers share the cores with training, so none starts a team of its own.
  cpu::use_threads(1);
  std::unique_lock lock(mutex_);
  const auto may_go_on = [this] {
    return loading_ == batches_.size() || loading_ < taken_ + depth_;
  };
  while (changed_.wait(lock, stop, may_go_on) && !stop.stop_requested() &&
         loading_ < batches_.size()) {
    Batch& batch = batches_[loading_];
    if (batch.started == batch.items.size()) {
      ++loading_;
      continue;
    }
    if (batch.started == 0) batch.pairs.resize(batch.items.size());
    const std::size_t slot = batch.started++;
    lock.unlock();
    std::exception_ptr error;
    try {
      batch.pairs[slot] = load_(batch.items[slot]);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!batch.error) batch.error = error;
    if (++batch.finished == batch.items.size()) changed_.notify_all();
  }
}

}  // namespace voxwarp
