#include "core/random.h"

#include <cmath>
#include <numbers>

namespace voxwarp {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15ULL;

/// The SplitMix64 finaliser: a bijection in which every input bit affects every output bit.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

std::uint64_t absorb(std::uint64_t state, std::uint64_t word) {
  return mix(mix(state + kGoldenRatio) ^ word);
}

}  // namespace

RandomStream::RandomStream(const RandomKey& key) : key_(absorb(key.seed, key.epoch)) {
  key_ = absorb(key_, key.sample);
  for (const char letter : key.purpose) key_ = absorb(key_, static_cast<unsigned char>(letter));
}

std::uint64_t RandomStream::bits() { return mix(key_ + ++counter_ * kGoldenRatio); }

double RandomStream::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

double RandomStream::normal() {
  const double radius = std::sqrt(-2.0 * std::log(1.0 - uniform()));
  return radius * std::cos(2.0 * std::numbers::pi * uniform());
}

std::int64_t RandomStream::below(std::int64_t count) {
  // The bias is under count / 2^64.
  return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
}

}  // namespace voxwarp
