#include "core/cpu/convolution/filter_matrices.h"

#include <algorithm>

#include "core/cpu/copy_matrix.h"

namespace voxwarp::cpu {

FilterMatrices::FilterMatrices(const Shape& weights, Rows rows)
    : taps_(weights.extent.voxels()),
      rows_(rows == Rows::input_channels ? weights.channels : weights.batch),
      columns_(rows == Rows::input_channels ? weights.batch : weights.channels),
      transposes_(rows == Rows::input_channels),
      inputs_(weights.channels) {}

FilterMatrices FilterMatrices::flipped() const {
  FilterMatrices other = *this;
  other.flipped_ = !flipped_;
  return other;
}

template <class Visit>
void FilterMatrices::for_each_tap(const Visit& visit) const {
  parallel_for(taps_, kFloatsPerThread / tap_floats(), [&](Index begin, Index end) {
    for (Index tap = begin; tap < end; ++tap) {
      visit(tap * tap_floats(), (flipped_ ? taps_ - 1 - tap : tap) * inputs_);
    }
  });
}

Tensor FilterMatrices::pack(const Tensor& weights) const {
  Tensor packed = scratch_floats(weights.device(), floats());
  float* matrices = packed.data();
  const float* values = weights.data();
  for_each_tap([&](Index to, Index from) {
    if (width() != columns_) std::fill_n(matrices + to, tap_floats(), 0.0F);
    (transposes_ ? transpose_matrix : copy_matrix)(
        {rows_, columns_, values + from, taps_ * inputs_, matrices + to, width()});
  });
  return packed;
}

void FilterMatrices::unpack_sum(const Workers& workers, const Tensor& weights) const {
  float* values = weights.data();
  for_each_tap([&](Index from, Index to) {
    float* total = workers.scratch(0) + from;
    for (int worker = 1; worker < workers.count(); ++worker) {
      const float* part = workers.scratch(worker) + from;
      for (int f = 0, count = tap_floats(); f < count; ++f) total[f] += part[f];
    }
    if (transposes_) {
      transpose_matrix({columns_, rows_, total, width(), values + to, taps_ * inputs_});
    } else {
      copy_matrix({rows_, columns_, total, width(), values + to, taps_ * inputs_});
    }
  });
}

}  // namespace voxwarp::cpu
