#pragma once

#include <cstdint>

#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// The 16 bytes of neighbouring channels that one instruction loads or stores.
template <class T>
struct alignas(16) ChannelRun {
  static constexpr int kLength = 16 / sizeof(T);

  T values[kLength];

  /// Whether arrays with so many channels consist of whole runs.
  template <class... Arrays>
  static bool suits(int channels, const Arrays*... arrays) {
    return channels % kLength == 0 && ((reinterpret_cast<std::uintptr_t>(arrays) % 16 == 0) && ...);
  }
  VOXWARP_HD static ChannelRun load(const T* first) {
    return *reinterpret_cast<const ChannelRun*>(first);
  }
  VOXWARP_HD void store(T* first) const { *reinterpret_cast<ChannelRun*>(first) = *this; }

  VOXWARP_HD void add_to(float (&sums)[kLength], float weight) const {
    for (int c = 0; c < kLength; ++c) sums[c] += weight * widen(values[c]);
  }
  VOXWARP_HD static ChannelRun of(const float (&sums)[kLength]) {
    ChannelRun run;
    for (int c = 0; c < kLength; ++c) run.values[c] = T(sums[c]);
    return run;
  }
};

}  // namespace voxwarp::kernels
