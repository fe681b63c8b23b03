#include "tests/support/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/kernel.h"
#include "core/ops/arithmetic.h"
#include "core/random.h"

namespace voxwarp::test {
namespace {

RandomStream stream_for(int seed, int sample = 0) {
  return RandomStream({.seed = static_cast<std::uint64_t>(seed), .sample = sample});
}

}  // namespace

Sample noise(const Shape& shape, int seed, double low, double high) {
  RandomStream random = stream_for(seed);
  Sample sample{shape, std::vector<float>(shape.elements())};
  for (float& value : sample.values) value = static_cast<float>(random.uniform(low, high));
  return sample;
}

Sample noise_between_integers(const Shape& shape, int seed, int reach) {
  Sample sample = noise(shape, seed, -reach, reach);
  for (float& value : sample.values) {
    value = std::floor(value) + 0.15F + 0.7F * (value - std::floor(value));
  }
  return sample;
}

Sample waves(const Shape& shape, int seed, double amplitude, double middle) {
  constexpr int kWaves = 3;
  Sample sample{shape, std::vector<float>(shape.elements())};
  for (Index element = 0; element < shape.elements(); ++element) {
    const Site at = Site::of(shape, element);
    RandomStream random = stream_for(seed, at.n * shape.channels + at.c);
    double sum = 0;
    for (int wave = 0; wave < kWaves; ++wave) {
      double phase = random.uniform(0, 7);
      for (int axis = 0; axis < 3; ++axis) phase += random.uniform(-0.6, 0.6) * at.along(axis);
      sum += std::sin(phase);
    }
    sample.values[element] = static_cast<float>(middle + amplitude * sum / kWaves);
  }
  return sample;
}

Sample regions(const Shape& shape, int seed, int classes) {
  Sample sample = waves(shape, seed, classes + 1, (classes + 1) / 2.0);
  for (float& value : sample.values) {
    value = std::clamp(std::floor(value), 0.0F, static_cast<float>(classes));
  }
  return sample;
}

std::vector<float> floats_of(const Tensor& tensor) {
  return cast(tensor.detached(), DType::float32).to_host();
}

double dot(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t n = 0; n < a.size(); ++n) sum += double{a[n]} * b[n];
  return sum;
}

double relative_error(std::span<const float> got, std::span<const float> wanted) {
  if (got.size() != wanted.size()) return std::numeric_limits<double>::infinity();
  double squares = 0;
  for (std::size_t n = 0; n < got.size(); ++n) squares += std::pow(double{got[n]} - wanted[n], 2);
  return squares == 0 ? 0 : std::sqrt(squares / dot(wanted, wanted));
}

}  // namespace voxwarp::test
