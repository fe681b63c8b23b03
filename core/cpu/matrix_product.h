#pragma once

#include "core/shape.h"

namespace voxwarp::cpu {

/// A series of matrices. Entry (r, c) of matrix m is data[m * next + r * row + c * column].
template <class T>
struct Matrices {
  T* data;
  Index row;
  Index next = 0;
  Index column = 1;

  Matrices operator+(Index offset) const { return {data + offset, row, next, column}; }
  Matrices transposed() const { return {data, column, next, row}; }
};

struct ProductSize {
  int rows;
  int depth;
  /// A multiple of 4.
  int columns;
  int count = 1;
};

enum class Update { overwrite, add, subtract };

/// c = a b, c += a b or c -= a b for a series of small matrices, one after the other, on the
/// calling thread. The columns of `b` and `c` are adjacent. Unlike a BLAS it packs nothing, which
/// is what matters when a product takes a few hundred cycles.
void multiply(const ProductSize& size, const Matrices<const float>& a,
              const Matrices<const float>& b, const Matrices<float>& c, Update update);

}  // namespace voxwarp::cpu
