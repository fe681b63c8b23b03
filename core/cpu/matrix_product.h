#pragma once

#include <array>

#include "core/shape.h"

namespace voxwarp::cpu {

/// A series of matrices. Entry (r, c) of matrix m is data[m * next + r * row + c * column].
template <class T>
struct Matrices {
  T* data;
  Index row;
  Index next = 0;
  Index column = 1;
  /// For a factor: the floats between its terms, in each direction of ProductSize::terms.
  std::array<Index, 2> term{};

  Matrices operator+(Index offset) const { return {data + offset, row, next, column, term}; }
  Matrices transposed() const { return {data, column, next, row, term}; }
};

/// Of `count` products of a matrix of rows x depth with one of depth x columns. None is zero.
struct ProductSize {
  int rows;
  int depth;
  int columns;
  int count = 1;
  /// Each result is the sum of a grid of products, of at least one in each direction.
  std::array<int, 2> terms{1, 1};
};

enum class Update { overwrite, add, subtract };

/// c = a b, c += a b or c -= a b for a series of small matrices, on the calling thread. The columns
/// of `b` and `c` are adjacent, and the rows of `a` may overlap. Unlike a BLAS it packs nothing,
/// which is what matters when a product takes a few hundred cycles. Rows of `b` and `c` are read in
/// whole vectors, so memory behind them must be readable; only `columns` floats are written.
void multiply(const ProductSize& size, const Matrices<const float>& a,
              const Matrices<const float>& b, const Matrices<float>& c, Update update);

struct MatrixCopy {
  /// Of the destination. A pitch is the floats from one row to the next.
  Index rows;
  Index columns;
  const float* from;
  Index from_pitch;
  float* to;
  Index to_pitch;
};

/// to[r][c] = from[r][c], on the calling thread.
void copy_matrix(const MatrixCopy& copy);
/// to[r][c] = from[c][r], on the calling thread.
void transpose_matrix(const MatrixCopy& copy);

}  // namespace voxwarp::cpu
