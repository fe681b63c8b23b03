#include "data/preprocess/appearance.h"

#include <cmath>
#include <utility>

#include "core/launch.h"
#include "core/ops/placing_kernel.h"
#include "core/ops/resample_kernel.h"
#include "data/geometry/grid.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

/// No tensor for no values.
Tensor table_of(Device& device, const std::vector<float>& values) {
  return values.empty()
             ? Tensor()
             : Tensor::from_host(device, Shape::vector(static_cast<int>(values.size())), values);
}

Tensor gain_on(Extent extent, Image log_gain, Device* device) {
  for (float& value : log_gain.values) value = std::exp(value);
  const Grid voxels{extent, {}};
  log_gain.grid = resized(voxels, log_gain.extent());
  Tensor gain = Tensor::uninitialised(device_or_host(device), {1, extent, 1});
  resample_into(gain.data(), {log_gain, kernels::Reading::linear, 1}, {}, voxels, device);
  return gain;
}

}  // namespace

void change_appearance(const AppearanceVolumes& volumes, ValueRange range,
                       const Appearance& appearance, Device* device) {
  const auto& [shape, image, classes, is_padding, seen] = volumes;
  Device& own = device_or_host(device);
  const float width = range.high - range.low;
  if (!(width > 0)) return own.copy(seen, image, shape.elements() * sizeof(float));

  const Tensor gains = classes != nullptr ? table_of(own, appearance.class_gains) : Tensor();
  const Tensor curve = table_of(own, appearance.curve);
  launch(own, shape,
         kernels::Recolour{image,
                           range.low,
                           width,
                           classes,
                           gains.data(),
                           gains.elements(),
                           {curve.data(), curve.channels() - 1},
                           appearance.keeps_background,
                           seen});
  const Tensor spare = appearance.blur != Vec3{} ? Tensor::uninitialised(own, shape) : Tensor();
  float* fractions = seen;
  float* other = spare.data();
  for (int axis = 0; axis < 3; ++axis) {
    if (!(appearance.blur[axis] > 0)) continue;
    launch(own, shape,
           kernels::BlurAxis{fractions, shape, axis, static_cast<float>(appearance.blur[axis]),
                             other});
    std::swap(fractions, other);
  }
  const Tensor gain =
      appearance.log_gain ? gain_on(shape.extent, *appearance.log_gain, device) : Tensor();
  launch(own, shape,
         kernels::FinishAppearance{fractions, gain.data(), appearance.noise * std::sqrt(3.0F),
                                   static_cast<std::uint32_t>(appearance.noise_seed), range.low,
                                   width, image, is_padding, seen});
}

}  // namespace voxwarp
