#pragma once

#include "core/shape.h"

namespace voxwarp::cpu {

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
