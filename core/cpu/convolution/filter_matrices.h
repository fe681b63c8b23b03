#pragma once

#include "core/convolver.h"
#include "core/cpu/simd.h"
#include "core/cpu/workers.h"
#include "core/tensor.h"

namespace voxwarp::cpu {

/// Weights rearranged as one matrix for each tap, [tap][row][column], with the columns padded for
/// the vector kernels.
class FilterMatrices {
 public:
  enum class Rows { input_channels, output_channels };

  FilterMatrices(const Shape& weights, Rows rows);
  /// With the taps in reverse order.
  FilterMatrices flipped() const;

  int rows() const { return rows_; }
  /// With the padding.
  int width() const { return padded_width(columns_); }
  int tap_floats() const { return rows_ * width(); }
  Index floats() const { return taps_ * tap_floats(); }

  /// The padding is zero.
  Tensor pack(const Tensor& weights) const;
  /// Adds up the matrices at the start of each worker's scratch, in order, and writes the total to
  /// `weights`.
  void unpack_sum(const Workers& workers, const Tensor& weights) const;

 private:
  /// The place of a few output channels of one tap, as a copy from the weights to the matrices.
  struct Piece {
    Index in_weights;
    Index in_matrices;
    int outputs;
  };

  /// Keeps to the order of the weights, which are seldom in the cache.
  template <class Visit>
  void for_each_piece(const Visit& visit) const;

  Index taps_;
  int rows_;
  int columns_;
  /// Whether the rows, rather than the columns, are adjacent in the weights.
  bool transposes_;
  bool flipped_ = false;
  int inputs_;
  int outputs_;
};

// At stride 1, the transpose of a convolution is again one: with the channels exchanged, the window
// flipped, and window - 1 - pad_before zeros before the input.
FilterMatrices transposed_filter(const ConvolutionProblem& problem);
Extent transposed_pad(const ConvolutionProblem& problem);

}  // namespace voxwarp::cpu
