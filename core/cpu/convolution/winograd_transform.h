// Winograd's transforms turn the correlation of a short line into products of single points:
//
//   tile   = contract(expand(patch) * expand(filter))
//   filter = contract(expand(patch) * expand(tile))      for the gradients
//
// where a patch is the input that one tile of the output depends on. They are separable.
#pragma once

#include <array>

#include "core/shape.h"

namespace voxwarp::cpu {

enum class WinogradRole { patch, tile, filter };

struct WinogradTransform {
  /// The points of a line: 4 for F(2, 3) or 6 for F(4, 3).
  int side;
  WinogradRole role;

  constexpr int voxels() const {
    return role == WinogradRole::patch ? side : role == WinogradRole::tile ? side - 2 : 3;
  }
};

/// A square of rows, for a transform along j and k. Rows are runs of floats, so any number of
/// channels fills the vectors.
struct RowSquare {
  /// Row (j, k) is at j + k * voxels().
  std::array<float*, 36> rows;
  Index floats;
  /// The transformed rows, in the same order.
  float* points;
  Index point_step;
};

/// Also writes at least this many zeros before and behind each transformed row, and may go up to
/// two cache lines further behind it.
void expand_rows(WinogradTransform transform, const RowSquare& square, Index zeros_before = 0,
                 Index zeros_behind = 0);
/// For a tile or a filter, as is contract_tiles. It writes only the `floats` of each row.
void contract_rows(WinogradTransform transform, const RowSquare& square);

/// Rows cut into tiles, for a transform along i.
struct TiledRows {
  float* voxels;
  int rows;
  Index row_step;
  int tiles_per_row;
  /// A multiple of 4.
  int channels;
  /// [point][row][tile][channel]
  float* points;
  Index point_step;
};

void expand_tiles(WinogradTransform transform, const TiledRows& rows);
void contract_tiles(WinogradTransform transform, const TiledRows& rows);

}  // namespace voxwarp::cpu
