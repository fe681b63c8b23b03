#pragma once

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

  int rows() const { return rows_; }
  /// With the padding.
  int width() const { return padded_width(columns_); }
  int tap_floats() const { return rows_ * width(); }
  Index floats() const { return taps_ * tap_floats(); }

  /// The padding is zero.
  Tensor pack(const Tensor& weights) const;
  /// Adds up the matrices at the start of each worker's scratch, in order.
  void unpack_sum(const Workers& workers, const Tensor& weights) const;

 private:
  /// Calls visit(offset in the matrices, offset in the weights) for the start of each row.
  template <class Visit>
  void for_each_row(const Visit& visit) const;

  Index taps_;
  int rows_;
  int columns_;
  /// In the weights.
  Index tap_stride_;
  Index row_stride_;
  Index column_stride_;
};

}  // namespace voxwarp::cpu
