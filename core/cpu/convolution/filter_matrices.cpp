#include "core/cpu/convolution/filter_matrices.h"

#include <algorithm>

#include "core/cpu/matrix_product.h"

namespace voxwarp::cpu {

FilterMatrices::FilterMatrices(const Shape& weights, Rows rows)
    : taps_(weights.extent.voxels()),
      rows_(rows == Rows::input_channels ? weights.channels : weights.batch),
      columns_(rows == Rows::input_channels ? weights.batch : weights.channels),
      transposes_(rows == Rows::input_channels),
      inputs_(weights.channels),
      outputs_(weights.batch) {}

FilterMatrices FilterMatrices::flipped() const {
  FilterMatrices other = *this;
  other.flipped_ = !flipped_;
  return other;
}

template <class Visit>
void FilterMatrices::for_each_piece(const Visit& visit) const {
  constexpr int kOutputs = 8;
  const Index each = kOutputs * taps_ * inputs_;
  parallel_for(pieces(outputs_, kOutputs), kFloatsPerThread / each, [&](Index begin, Index end) {
    for_each_block(begin * kOutputs, std::min<Index>(end * kOutputs, outputs_), kOutputs,
                   [&](Index first, int count) {
                     for (Index tap = 0; tap < taps_; ++tap) {
                       const Index matrix = (flipped_ ? taps_ - 1 - tap : tap) * tap_floats();
                       visit(Piece{(first * taps_ + tap) * inputs_,
                                   matrix + first * (transposes_ ? 1 : width()), count});
                     }
                   });
  });
}

Tensor FilterMatrices::pack(const Tensor& weights) const {
  Tensor packed = scratch_floats(weights.device(), floats());
  if (width() != columns_) packed.zero();
  float* matrices = packed.data();
  const float* values = weights.data();
  for_each_piece([&](const Piece& piece) {
    const float* from = values + piece.in_weights;
    float* to = matrices + piece.in_matrices;
    if (transposes_) {
      transpose_matrix({inputs_, piece.outputs, from, taps_ * inputs_, to, width()});
    } else {
      copy_matrix({piece.outputs, inputs_, from, taps_ * inputs_, to, width()});
    }
  });
  return packed;
}

void FilterMatrices::unpack_sum(const Workers& workers, const Tensor& weights) const {
  float* total = workers.scratch(0);
  parallel_for(workers.count() > 1 ? floats() : 0, kFloatsPerThread, [&](Index begin, Index end) {
    for (int worker = 1; worker < workers.count(); ++worker) {
      const float* part = workers.scratch(worker);
      for (Index f = begin; f < end; ++f) total[f] += part[f];
    }
  });
  float* values = weights.data();
  for_each_piece([&](const Piece& piece) {
    const auto copy = transposes_ ? transpose_matrix : copy_matrix;
    copy({piece.outputs, inputs_, total + piece.in_matrices, width(), values + piece.in_weights,
          taps_ * inputs_});
  });
}

FilterMatrices transposed_filter(const ConvolutionProblem& problem) {
  return FilterMatrices(problem.weights(), FilterMatrices::Rows::output_channels).flipped();
}

Extent transposed_pad(const ConvolutionProblem& problem) {
  Extent pad;
  for (int axis = 0; axis < 3; ++axis) {
    pad[axis] = problem.window[axis] - 1 - problem.pad_before[axis];
  }
  return pad;
}

}  // namespace voxwarp::cpu
