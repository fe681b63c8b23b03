// Seeded inputs, and comparisons of results.
#pragma once

#include <span>
#include <vector>

#include "core/tensor.h"

namespace voxwarp::test {

/// Values on the host, which can go to any device.
struct Sample {
  Shape shape;
  std::vector<float> values;

  Tensor on(Device& device) const { return Tensor::from_host(device, shape, values); }
};

/// Uniform in [low, high). The same `seed` and shape give the same values.
Sample noise(const Shape& shape, int seed, double low = -1, double high = 1);
/// Noise of up to `reach` whose values stay 0.15 away from whole numbers, where interpolation and
/// rectifiers have kinks.
Sample noise_between_integers(const Shape& shape, int seed, int reach);
/// A sum of a few long waves in each sample and channel, within `amplitude` of `middle`.
Sample waves(const Shape& shape, int seed, double amplitude, double middle = 0);
/// Smooth regions of the class indices 0 to `classes`.
Sample regions(const Shape& shape, int seed, int classes);

/// As float32, whatever the tensor's type.
std::vector<float> floats_of(const Tensor& tensor);

double dot(std::span<const float> a, std::span<const float> b);
/// |got - wanted| / |wanted| in the Euclidean norm; infinite if the sizes differ.
double relative_error(std::span<const float> got, std::span<const float> wanted);

}  // namespace voxwarp::test
