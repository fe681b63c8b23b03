// Scalar helpers that both compilers turn into single instructions.
#pragma once

#include <cmath>

#include "core/float16.h"
#include "core/host_device.h"

namespace voxwarp {

template <class T>
VOXWARP_HD T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
VOXWARP_HD T greater(T a, T b) {
  return a > b ? a : b;
}

/// NaN becomes `low`.
template <class T>
VOXWARP_HD T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

template <class T>
VOXWARP_HD T squared(T value) {
  return value * value;
}

template <class Real>
VOXWARP_HD bool is_finite(Real value) {
  return value - value == 0;  // NOLINT(misc-*)
}

template <class T>
VOXWARP_HD constexpr T divided_up(T count, T part) {
  return (count + part - 1) / part;
}

VOXWARP_HD inline float not_a_number() { return float_from_bits(0x7fc00000U); }

/// An activation of any storage type, widened for arithmetic.
template <class T>
VOXWARP_HD float widen(T value) {
  return static_cast<float>(value);
}

/// A leaky ReLU: `slope` is 0 for the plain one, and 1 for no activation. NaN stays NaN.
VOXWARP_HD inline float rectify(float value, float slope) {
  return value > 0 ? value : slope * value;
}

}  // namespace voxwarp
