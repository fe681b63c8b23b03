#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace voxwarp {

/// Everything that a random draw may depend on.
struct RandomKey {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t sample = 0;
  std::string_view purpose;
};

/// Counter-based random numbers: draw n is a hash of the key and n. Nothing carries over from one
/// stream to the next, so threads, replicas and restarts cannot change what is drawn.
class RandomStream {
 public:
  explicit RandomStream(const RandomKey& key);

  std::uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0.0, double high = 1.0);
  /// Mean 0, standard deviation 1.
  double normal();
  /// In [0, count).
  std::int64_t below(std::int64_t count);

  /// Unlike std::shuffle, the same with every standard library.
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (auto left = static_cast<std::int64_t>(items.size()); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace voxwarp
