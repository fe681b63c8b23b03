#pragma once

#include <algorithm>
#include <vector>

#include "core/cpu/simd.h"

namespace voxwarp::cpu {

/// Memory that will be needed soon. Asking for it a little at a time, between stretches of
/// arithmetic, hides the wait; a burst would stall on the processor's few outstanding misses.
class PrefetchQueue {
 public:
  void add(const float* first, Index floats) {
    runs_.push_back({first, first + floats});
    lines_ += pieces(floats, kLineFloats);
  }

  /// Asks for an equal share of what is left, and for all of it if `shares` is 1.
  void issue(Index shares) {
    Index lines = pieces(lines_, shares);
    lines_ -= lines;
    while (lines > 0) {
      Run& run = runs_[next_];
      const Index count = std::min<Index>(lines, pieces(run.end - run.first, kLineFloats));
      for (Index line = 0; line < count; ++line) {
        __builtin_prefetch(run.first + line * kLineFloats, 0, 2);
      }
      lines -= count;
      run.first += count * kLineFloats;
      if (run.first >= run.end) ++next_;
    }
    if (lines_ > 0) return;
    runs_.clear();
    next_ = 0;
  }

 private:
  struct Run {
    const float* first;
    const float* end;
  };

  std::vector<Run> runs_;
  std::size_t next_ = 0;
  Index lines_ = 0;
};

}  // namespace voxwarp::cpu
