#pragma once

#include <algorithm>

namespace voxwarp {

/// A run of consecutive samples.
struct Shard {
  int first = 0;
  int count = 0;
};

/// Part `part` of `samples` split into `parts` as evenly as can be, the larger parts first: 5 over
/// 2 is 3 and 2. With fewer samples than parts, the last parts are empty.
constexpr Shard shard_of(int samples, int part, int parts) {
  const int least = samples / parts;
  const int larger = samples % parts;
  return {part * least + std::min(part, larger), least + (part < larger ? 1 : 0)};
}

/// The same for the samples of `whole`.
constexpr Shard shard_of(Shard whole, int part, int parts) {
  const Shard inner = shard_of(whole.count, part, parts);
  return {whole.first + inner.first, inner.count};
}

}  // namespace voxwarp
