#include "engine/optimisation/missing_tissue.h"

#include <algorithm>
#include <cmath>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

// Two subjects' outlines differ by a thin layer, which must still pull. So the layer is blurred by
// this share of the subject's width. It counts where this much of it remains, if twice as much does
// anywhere.
constexpr double kBlur = 0.08;
constexpr float kThick = 0.2F;

/// Tells the first channel's values apart.
class Tones {
 public:
  explicit Tones(const WorkingScan& scan)
      : map_(scan.intensities()[0]), lowest_(value_range(scan.scan().image).low) {}

  bool is_blank(float value) const {
    return value == lowest_ || value > map_.origin + 3 * map_.width;
  }
  bool is_tissue(float value) const {
    return !is_blank(value) && map_(value) > std::lerp(map_.bounds.low, map_.bounds.high, 0.06F);
  }

 private:
  IntensityMap map_;
  float lowest_;
};

Tensor on_host(const Image& image) {
  return Tensor::from_host(device_or_host(nullptr), {1, image.extent(), 1}, image.values);
}

}  // namespace

std::optional<Image> missing_tissue(const WorkingScan& scan, const WorkingScan& other,
                                    const Affine& to_other, Missing extent) {
  const Image& image = scan.scan().image;
  if (image.channels > 1) return std::nullopt;
  const Tones own(scan);
  const Tones theirs(other);
  const Grid small = at_spacing(scan.grid(), spacing_for(scan.grid(), 60'000));
  const ResampleOptions nearest{Interpolation::nearest, NAN};
  const Image here = resample(image, {}, small, nearest);
  Image layer = resample(other.scan().image, Transform(to_other), small, nearest);
  double tissue = 0;
  for (std::size_t n = 0; n < layer.values.size(); ++n) {
    tissue += own.is_tissue(here.values[n]) ? 1 : 0;
    layer.values[n] = own.is_blank(here.values[n]) && theirs.is_tissue(layer.values[n]) ? 1 : 0;
  }
  const std::optional<int> thin = thin_axis(small);
  const double sigma =
      std::max(kBlur * (thin ? std::sqrt(tissue / small.extent[*thin]) : std::cbrt(tissue)), 1.0);
  const Tensor thickness =
      filter(on_host(layer), gaussian_taps(sigma, static_cast<int>(2.5 * sigma)));

  if (std::ranges::max(thickness.to_host()) < 2 * kThick) return std::nullopt;

  Image blank = Image::filled(scan.grid());
  std::ranges::transform(image.values, blank.values.begin(),
                         [&](float value) { return own.is_blank(value) ? 1.0F : 0.0F; });
  const Tensor near_blank = indicator(filter(on_host(blank), {1, 1, 1}), 0.5F, HUGE_VALF);
  if (extent == Missing::whole_outline) return download_volume(near_blank, 0, scan.grid());
  return download_volume(
      multiply_constants(near_blank, indicator(resize(thickness, image.extent()), kThick, 2)), 0,
      scan.grid());
}

}  // namespace voxwarp
