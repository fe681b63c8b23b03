#include "core/cpu/convolution/row_band.h"

#include <algorithm>

namespace voxwarp::cpu {

RowBand::RowBand(const Spec& spec) : spec_(spec) {
  const int unit = spec.transposed ? spec.stride : 1;
  const int units = std::max(1, kLineFloats / (unit * spec.target_channels));
  group_ = unit * units;
  if (spec.transposed) {
    step_ = units;
    first_ = -(std::max(0, spec.window - 1 - spec.pad) / spec.stride);
    span_ = (group_ - 1 + spec.pad) / spec.stride - first_ + 1;
  } else {
    step_ = spec.stride * group_;
    first_ = -spec.pad;
    span_ = spec.stride * (group_ - 1) + spec.window;
  }
}

template <class Visit>
void RowBand::for_each_run(const Visit& visit) const {
  const int tap_width = padded_width(spec_.target_channels);
  const int band_width = width();
  const int rows = spec_.source_channels;
  for (int source = 0; source < span_; ++source) {
    for (int target = 0; target < group_; ++target) {
      const int tap = spec_.pad + (spec_.transposed ? target - spec_.stride * (first_ + source)
                                                    : first_ + source - spec_.stride * target);
      if (tap < 0 || tap >= spec_.window) continue;
      for (int row = 0; row < rows; ++row) {
        visit((tap * rows + row) * tap_width,
              (source * rows + row) * band_width + target * spec_.target_channels);
      }
    }
  }
}

void RowBand::spread(const float* taps, float* band) const {
  std::fill_n(band, floats(), 0.0F);
  const int channels = spec_.target_channels;
  for_each_run([=](int tap, int entry) { std::copy_n(taps + tap, channels, band + entry); });
}

void RowBand::fold(const float* band, float* taps) const {
  const int channels = spec_.target_channels;
  std::fill_n(taps, spec_.window * spec_.source_channels * padded_width(channels), 0.0F);
  for_each_run([=](int tap, int entry) {
    for (int c = 0; c < channels; ++c) taps[tap + c] += band[entry + c];
  });
}

}  // namespace voxwarp::cpu
