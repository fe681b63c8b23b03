#pragma once

#include <algorithm>
#include <vector>

#include "core/cpu/simd.h"
#include "core/cpu/threads.h"
#include "core/shape.h"
#include "core/tensor.h"

namespace voxwarp::cpu {

/// Less than this is not worth waking another thread to copy or add.
constexpr Index kFloatsPerThread = 8192;

/// Uninitialised floats from the device's pool.
inline Tensor scratch_floats(Device& device, Index count) {
  const int lines = pieces(std::max<Index>(count, 1), kLineFloats);
  return Tensor::uninitialised(device, Shape::per_sample(lines, kLineFloats));
}

/// Calls body(first, count) for blocks of `size` items, and a last one that may be shorter.
template <class Body>
void for_each_block(Index begin, Index end, int size, const Body& body) {
  for (Index first = begin; first < end; first += size) {
    body(first, static_cast<int>(std::min<Index>(size, end - first)));
  }
}

/// Splits [0, items) evenly among the threads and gives each scratch memory of its own. The split
/// is fixed by the number of threads, so sums that collect in the scratch repeat to the bit.
class Workers {
 public:
  /// A worker gets at least `grain` items, if there are that many.
  Workers(Device& device, Index items, Index grain, Index scratch_each)
      : items_(items),
        count_(count_for(items, grain)),
        scratch_each_(round_up(scratch_each, kLineFloats) + kGapFloats),
        scratch_(scratch_floats(device, count_ * scratch_each_)) {}

  int count() const { return count_; }
  float* scratch(Index worker) const {
    return static_cast<float*>(scratch_.raw()) + worker * scratch_each_;
  }

  /// Calls body(begin, end, scratch) once for each worker.
  template <class Body>
  void run(const Body& body) const {
    parallel_for(count_, 1, [&](Index first, Index last) {
      for (Index worker = first; worker < last; ++worker) {
        body(items_ * worker / count_, items_ * (worker + 1) / count_, scratch(worker));
      }
    });
  }

 private:
  /// A load past the end of one worker's scratch must not race with the next worker's stores.
  static constexpr Index kGapFloats = kReadableBytesPastEnd / sizeof(float);

  static int count_for(Index items, Index grain) {
    return static_cast<int>(
        std::clamp<Index>(items / std::max<Index>(grain, 1), 1, thread_count()));
  }

  Index items_;
  int count_;
  Index scratch_each_;
  Tensor scratch_;
};

/// Calls body(begin, end, scratch) for ranges that cover [0, items), with scratch memory for each
/// thread. It balances better than Workers, but nothing can be summed in the scratch.
template <class Body>
void parallel_with_scratch(Device& device, Index items, Index grain, Index scratch_each,
                           const Body& body) {
  const Index pitch = round_up(scratch_each, kLineFloats);
  const Tensor scratch = scratch_floats(device, thread_count() * pitch);
  float* first = scratch.data();
  parallel_for(items, grain, [&](Index begin, Index end, int thread) {
    body(begin, end, first + thread * pitch);
  });
}

/// The sums of a reduction for each of the parts that its samples are cut into. One thread
/// sums a part, so the total does not depend on the number of threads.
class PartialSums {
 public:
  /// `width` is the channels times the terms.
  PartialSums(Index samples, Index parts_each, Index width)
      : parts_each_(parts_each), width_(width), sums_(samples * parts_each * width) {}

  /// [part][channel][term], with the parts counted across the samples. They start at zero.
  double* data() { return sums_.data(); }

  /// Adds up each sample's parts in order.
  void finish(double* sums) const {
    const Index parts = std::ssize(sums_) / width_;
    std::fill_n(sums, parts / parts_each_ * width_, 0.0);
    for (Index part = 0; part < parts; ++part) {
      double* sample = sums + part / parts_each_ * width_;
      for (Index s = 0; s < width_; ++s) sample[s] += sums_[part * width_ + s];
    }
  }

 private:
  Index parts_each_;
  Index width_;
  std::vector<double> sums_;
};

}  // namespace voxwarp::cpu
