#include "core/cpu/convolution/filter_matrices.h"

#include <algorithm>
#include <utility>

namespace voxwarp::cpu {
namespace {

constexpr Index kFloatsPerThread = 8192;

}  // namespace

FilterMatrices::FilterMatrices(const Shape& weights, Rows rows)
    : taps_(weights.extent.voxels()),
      rows_(weights.channels),
      columns_(weights.batch),
      tap_stride_(weights.channels),
      row_stride_(1),
      column_stride_(weights.sample_elements()) {
  if (rows == Rows::output_channels) {
    std::swap(rows_, columns_);
    std::swap(row_stride_, column_stride_);
  }
}

template <class Visit>
void FilterMatrices::for_each_row(const Visit& visit) const {
  parallel_for(taps_, kFloatsPerThread / tap_floats(), [&](Index begin, Index end) {
    for (Index tap = begin; tap < end; ++tap) {
      for (Index row = 0; row < rows_; ++row) {
        visit((tap * rows_ + row) * width(), tap * tap_stride_ + row * row_stride_);
      }
    }
  });
}

Tensor FilterMatrices::pack(const Tensor& weights) const {
  Tensor packed = scratch_floats(weights.device(), floats());
  float* matrices = packed.data();
  const float* values = weights.data();
  for_each_row([&](Index to, Index from) {
    for (int c = 0; c < columns_; ++c) matrices[to + c] = values[from + c * column_stride_];
    std::fill(matrices + to + columns_, matrices + to + width(), 0.0F);
  });
  return packed;
}

void FilterMatrices::unpack_sum(const Workers& workers, const Tensor& weights) const {
  float* values = weights.data();
  for_each_row([&](Index from, Index to) {
    float* total = workers.scratch(0) + from;
    for (int worker = 1; worker < workers.count(); ++worker) {
      const float* part = workers.scratch(worker) + from;
      for (int c = 0; c < columns_; ++c) total[c] += part[c];
    }
    for (int c = 0; c < columns_; ++c) values[to + c * column_stride_] = total[c];
  });
}

}  // namespace voxwarp::cpu
