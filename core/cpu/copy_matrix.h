#pragma once

#include "core/shape.h"

namespace voxwarp::cpu {

struct MatrixCopy {
  /// Of the destination.
  Index rows;
  Index columns;
  const float* from;
  Index from_pitch;
  float* to;
  Index to_pitch;
};

/// On the calling thread, like the next.
void copy_matrix(const MatrixCopy& copy);
void transpose_matrix(const MatrixCopy& copy);

}  // namespace voxwarp::cpu
