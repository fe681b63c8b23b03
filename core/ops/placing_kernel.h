// What happens to a scan's values once they are on a network's grid. Like the sampler, these take
// addresses rather than tensors. data/preprocess has their meaning.
#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"
#include "core/ops/noise.h"

namespace voxwarp::kernels {

/// The function through `pieces + 1` equally spaced points from 0 to 1.
struct Curve {
  const float* points;
  int pieces;

  VOXWARP_HD float operator()(float fraction) const {
    const float at = lesser(fraction, 1.0F) * static_cast<float>(pieces);
    const int piece = clamped(static_cast<int>(at), 0, pieces - 1);
    return points[piece] + (at - static_cast<float>(piece)) * (points[piece + 1] - points[piece]);
  }
};

/// Over the voxels, for the channel that the pointers start at. The space around the scan holds
/// minus infinity, which is noted in `is_padding` if there is one.
struct ScaleIntensities {
  float* values;
  std::uint8_t* is_padding;
  int channels;
  float origin, width, shift, low, high;
  /// If it has points: the result, by the square root of the fraction of the range.
  Curve gamma;

  VOXWARP_HD void operator()(Index voxel) const {
    const Index e = voxel * channels;
    if (is_padding != nullptr) is_padding[e] = is_finite(values[e]) ? 0 : 1;
    const float value = clamped((values[e] - origin) / width + shift, low, high);
    values[e] = gamma.points != nullptr ? gamma(sqrtf((value - low) / (high - low))) : value;
  }
};

/// Replaces each of `count` rising ids by its class, and any other value by 0.
struct ToClasses {
  float* values;
  const float* ids;
  const float* classes;
  Index count;

  VOXWARP_HD void operator()(Index e) const {
    const float value = values[e];
    Index first = 0;
    for (Index span = value != 0 ? count : 0; span > 1; span -= span / 2) {
      first += ids[first + span / 2] <= value ? span / 2 : 0;
    }
    values[e] = value != 0 && ids[first] == value ? classes[first] : 0;
  }
};

/// To fractions of the range, times the gain of the voxel's class, and through the curve.
struct Recolour {
  const float* image;
  float low, width;
  const float* classes;
  const float* gains;
  Index gain_count;
  Curve curve;
  bool keeps_background;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    float value = (image[at.element] - low) / width;
    if (gains != nullptr && classes[at.voxel] > 0)
      value *= gains[static_cast<Index>(classes[at.voxel]) % gain_count];
    const bool stays = curve.points == nullptr || (keeps_background && value <= 0);
    out[at.element] = stays ? value : curve(value);
  }
};

/// The two outermost slices stay as they are.
struct BlurAxis {
  const float* sharp;
  Shape shape;
  int axis;
  float weight;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const bool is_inner = at.along(axis) > 0 && at.along(axis) + 1 < shape.extent[axis];
    const Index step = is_inner ? shape.extent.stride(axis) * shape.channels : 0;
    const float* own = sharp + at.element;
    out[at.element] = own[0] + weight * (own[-step] - 2 * own[0] + own[step]);
  }
};

/// Times any gain, plus uniform noise of that reach, and back to the range. Padding stays.
struct FinishAppearance {
  const float* fractions;
  const float* gain;
  float noise;
  std::uint32_t seed;
  float low, width;
  const float* image;
  const std::uint8_t* is_padding;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const Index e = at.element;
    const float value =
        fractions[e] * (gain != nullptr ? gain[at.voxel] : 1) + noise * noise_at(seed, e);
    out[e] = is_padding[e] != 0 ? image[e] : low + width * clamped(value, 0.0F, 1.0F);
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::ScaleIntensities);
VOXWARP_KERNEL(kernels::ToClasses);
VOXWARP_KERNEL(kernels::Recolour);
VOXWARP_KERNEL(kernels::BlurAxis);
VOXWARP_KERNEL(kernels::FinishAppearance);
}  // namespace voxwarp
