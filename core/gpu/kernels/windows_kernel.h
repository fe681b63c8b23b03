// LNCC's windows in shared memory. A block takes a tile of a few planes. For each plane it grows
// the window along k from the volume, with a halo, and then along j and i within the tile, so no
// volume of moments is ever stored.
#pragma once

#include "core/gpu/block.h"
#include "core/ops/losses/correlation_kernel.h"

namespace voxwarp::kernels {

struct WindowTiles {
  static constexpr int kWidth = gpu::kWarpThreads;
  static constexpr int kHeight = gpu::kBlockThreads / kWidth;
  static constexpr int kMostReach = 7;

  /// N floats for each place, with neighbouring places in neighbouring banks.
  template <int N>
  struct Planes {
    float along_k[N][(kWidth + 2 * kMostReach) * (kHeight + 2 * kMostReach)];
    float along_j[N][(kWidth + 2 * kMostReach) * kHeight];
  };

  Extent extent;
  int reach;
  const float* taps;

  /// Small volumes get thin tiles, so that there are enough of them.
  VOXWARP_HD int depth() const { return extent.voxels() > 1 << 21 ? 8 : 1; }
  VOXWARP_HD Extent count() const {
    return {divided_up(extent.i, kWidth), divided_up(extent.j, kHeight),
            divided_up(extent.k, depth())};
  }

  /// Calls `finish(thread, sample, voxel, window)` for each voxel of the block's tile.
  /// `read(voxel)` gives a Value, and `beyond` stands for those outside. `merge(part_at)` joins a
  /// row of them.
  template <class Block, int N, class Value, class Read, class Merge, class Finish>
  VOXWARP_HD void slide(Block& block, Planes<N>& shared, const Value& beyond, const Read& read,
                        const Merge& merge, const Finish& finish) const {
    static_assert(sizeof(Value) == N * sizeof(float));
    const auto put = [](auto& planes, int place, const Value& value) {
      float parts[N];
      memcpy(parts, &value, sizeof parts);
      for (int n = 0; n < N; ++n) planes[n][place] = parts[n];
    };
    const auto get = [](const auto& planes, int place) {
      float parts[N];
      for (int n = 0; n < N; ++n) parts[n] = planes[n][place];
      Value value;
      memcpy(&value, parts, sizeof parts);
      return value;
    };
    // A volume is constant along an axis of one voxel.
    const auto on = [](int position, int size) { return size == 1 ? 0 : position; };
    const auto is_within = [](int position, int size) { return position >= 0 && position < size; };

    const Site tile = Site::of({1, count(), 1}, block.index());
    const Index first_voxel = tile.n * extent.voxels();
    const int row = kWidth + 2 * reach;
    for (int k = tile.k * depth(); k < lesser((tile.k + 1) * depth(), extent.k); ++k) {
      block.phase([&](int thread) {
        for (int place = thread; place < row * (kHeight + 2 * reach); place += gpu::kBlockThreads) {
          const int i = on(tile.i * kWidth - reach + place % row, extent.i);
          const int j = on(tile.j * kHeight - reach + place / row, extent.j);
          const bool is_inside = is_within(i, extent.i) && is_within(j, extent.j);
          put(shared.along_k, place, merge([&](int offset) {
                const int plane = on(k + offset, extent.k);
                return is_inside && is_within(plane, extent.k)
                           ? read(first_voxel + extent.offset(i, j, plane))
                           : beyond;
              }));
        }
      });
      block.phase([&](int thread) {
        for (int place = thread; place < row * kHeight; place += gpu::kBlockThreads) {
          put(shared.along_j, place, merge([&](int offset) {
                return get(shared.along_k, place + (reach + offset) * row);
              }));
        }
      });
      block.phase([&](int thread) {
        const int i = tile.i * kWidth + thread % kWidth;
        const int j = tile.j * kHeight + thread / kWidth;
        if (i >= extent.i || j >= extent.j) return;
        const int centre = thread / kWidth * row + thread % kWidth + reach;
        finish(thread, tile.n, first_voxel + extent.offset(i, j, k),
               merge([&](int offset) { return get(shared.along_j, centre + offset); }));
      });
    }
  }
};

/// Leaves the two sums of CorrelateWindows for each block.
struct CorrelateTiles {
  struct Shared {
    WindowTiles::Planes<6> planes;
    Sums<2> totals[gpu::kBlockThreads];
  };

  WindowTiles tiles;
  VoxelMoments voxels;
  WindowScore score;
  float* partial;

  template <class Block>
  VOXWARP_HD void operator()(Block& block, Shared& shared) const {
    auto total = block.template local<Sums<2>>();
    block.phase([&](int thread) { total[thread] = {}; });
    const Moments beyond{voxels.weights.mask != nullptr ? 0.0F : 1.0F, 0, 0, 0, 0, 0};
    tiles.slide(
        block, shared.planes, beyond, [&](Index voxel) { return voxels[voxel]; },
        [&](const auto& part_at) { return merge_window(tiles.taps, tiles.reach, part_at); },
        [&](int thread, int, Index voxel, const Moments& window) {
          gpu::add_to(total[thread], score(voxel, window));
        });
    gpu::add_up_columns(block, total, 1, shared.totals);
    block.phase([&](int term) {
      if (term < 2) partial[2 * Index{block.index()} + term] = shared.totals[0].term[term];
    });
  }
};

/// Filters the factors of `of` by the window, and applies it.
struct LnccGradientOfTiles {
  using Shared = WindowTiles::Planes<3>;
  using Factors = Sums<3>;

  WindowTiles tiles;
  LnccGradient of;

  template <class Block>
  VOXWARP_HD void operator()(Block& block, Shared& shared) const {
    const auto read = [&](Index voxel) {
      return Factors{
          {of.factors[voxel], of.factors[voxel + of.voxels], of.factors[voxel + 2 * of.voxels]}};
    };
    const auto filter = [&](const auto& part_at) {
      Factors sum{};
      for (int offset = -tiles.reach; offset <= tiles.reach; ++offset) {
        const Factors part = part_at(offset);
        for (int n = 0; n < 3; ++n) sum.term[n] += tiles.taps[offset + tiles.reach] * part.term[n];
      }
      return sum;
    };
    tiles.slide(block, shared, Factors{}, read, filter,
                [&](int, int sample, Index voxel, const Factors& sum) {
                  of.store(sample, voxel, sum.term[0], sum.term[1], sum.term[2]);
                });
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_BLOCK_KERNEL(kernels::CorrelateTiles);
VOXWARP_BLOCK_KERNEL(kernels::LnccGradientOfTiles);
}  // namespace voxwarp
