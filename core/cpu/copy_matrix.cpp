#include "core/cpu/matrix_product.h"

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/copy_matrix.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

void copy_matrix(const MatrixCopy& given) {
  const MatrixCopy copy = given;
  if (copy.columns % 4 != 0) {
    for (Index column = 0; column < copy.columns; ++column) {
      for (Index row = 0; row < copy.rows; ++row) {
        copy.to[row * copy.to_pitch + column] = copy.from[row * copy.from_pitch + column];
      }
    }
    return;
  }
  with_widest_vectors(copy.columns, [copy]<class D>(D d) HWY_ATTR {
    for (Index row = 0; row < copy.rows; ++row) {
      for (Index column = 0; column < copy.columns; column += kLanes<D>) {
        hn::StoreU(hn::LoadU(d, copy.from + row * copy.from_pitch + column), d,
                   copy.to + row * copy.to_pitch + column);
      }
    }
  });
}

void transpose_matrix(const MatrixCopy& given) {
  const MatrixCopy copy = given;
  Index whole_rows = 0;
  Index whole_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<float, 4> d;
  whole_rows = copy.rows / 4 * 4;
  whole_columns = copy.columns / 4 * 4;
  for (Index column = 0; column < whole_columns; column += 4) {
    for (Index row = 0; row < whole_rows; row += 4) {
      hn::Vec<decltype(d)> lines[4];
      VOXWARP_UNROLLED
      for (int t = 0; t < 4; ++t) {
        lines[t] = hn::LoadU(d, copy.from + (column + t) * copy.from_pitch + row);
      }
      transpose_blocks(d, lines);
      VOXWARP_UNROLLED
      for (int t = 0; t < 4; ++t) {
        hn::StoreU(lines[t], d, copy.to + (row + t) * copy.to_pitch + column);
      }
    }
  }
#endif
  for (Index row = 0; row < copy.rows; ++row) {
    for (Index column = row < whole_rows ? whole_columns : 0; column < copy.columns; ++column) {
      copy.to[row * copy.to_pitch + column] = copy.from[column * copy.from_pitch + row];
    }
  }
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(copy_matrix);
HWY_EXPORT(transpose_matrix);

void copy_matrix(const MatrixCopy& copy) { HWY_DYNAMIC_DISPATCH(copy_matrix)(copy); }

void transpose_matrix(const MatrixCopy& copy) { HWY_DYNAMIC_DISPATCH(transpose_matrix)(copy); }

}  // namespace voxwarp::cpu
#endif
