// A banded matrix along one axis, cut into small dense blocks for the matrix product.
#include <algorithm>
#include <vector>

#include "core/cpu/kernels/tuned.h"
#include "core/cpu/matrix_product.h"
#include "core/cpu/workers.h"
#include "core/ops/axis_map_kernel.h"

namespace voxwarp::cpu {
namespace {

/// The volumes as [line][position along the axis][run of adjacent floats].
struct Lines {
  Index count;
  int inputs;
  int outputs;
  Index run;
};

/// The rows [row, row + rows) of the matrix have all their entries in `span` columns from `first`.
struct Block {
  int row;
  int rows;
  int first;
  int span;
  std::vector<float> entries;
};

/// Blocks of `height` rows, each with floats_of(block) entries. `place(block, row, column, weight)`
/// stores one, counted from the block's corner.
template <class FloatsOf, class Place>
std::vector<Block> cut_into_blocks(const kernels::BandedRows& matrix, int rows, int height,
                                   const FloatsOf& floats_of, const Place& place) {
  std::vector<Block> blocks;
  for_each_block(0, rows, height, [&](Index row, int count) {
    const auto [low, high] = std::minmax_element(matrix.first + row, matrix.first + row + count);
    Block& block =
        blocks.emplace_back(Block{static_cast<int>(row), count, *low, *high - *low + matrix.band});
    block.entries.resize(floats_of(block) + kLineFloats);
    for (int r = 0; r < count; ++r) {
      for (int tap = 0; tap < matrix.band; ++tap) {
        place(block, r, matrix.first[row + r] + tap - block.first,
              matrix.weights[(row + r) * matrix.row_step + tap * matrix.tap_step]);
      }
    }
  });
  return blocks;
}

/// Long runs go into the vector lanes: output rows = block x input rows.
void map_runs(const kernels::MapAxis<float>& kernel, const Lines& lines) {
  // Runs up to kShortRun go several lines to a call, and longer ones a piece at a time.
  constexpr int kShortRun = 64;
  constexpr int kLinesPerCall = 8;
  constexpr int kPiece = 1024;
  // A taller block holds more zeros, which matters less beside a wide band.
  const int height = kernel.matrix.band > 4 ? 6 : 4;
  const std::vector<Block> blocks = cut_into_blocks(
      kernel.matrix, lines.outputs, height,
      [](const Block& block) { return block.rows * block.span; },
      [](Block& block, int row, int column, float weight) {
        block.entries[row * block.span + column] = weight;
      });
  const Index run = lines.run;
  const Index per_line = std::ssize(blocks);
  const auto map_piece = [&](const Block& block, Index line, Index at, ProductSize size,
                             Index next_input, Index next_output) {
    multiply(size, {block.entries.data(), block.span},
             {kernel.x + (line * lines.inputs + block.first) * run + at, run, next_input},
             {kernel.out + (line * lines.outputs + block.row) * run + at, run, next_output},
             Update::overwrite);
  };
  if (run <= kShortRun) {
    parallel_for(
        lines.count, kFloatsPerThread / (lines.outputs * run), [&](Index begin, Index end) {
          for_each_block(begin, end, kLinesPerCall, [&](Index line, int count) {
            for (const Block& block : blocks) {
              map_piece(block, line, 0, {block.rows, block.span, static_cast<int>(run), count},
                        lines.inputs * run, lines.outputs * run);
            }
          });
        });
    return;
  }
  parallel_for(lines.count * per_line, kFloatsPerThread / (4 * run), [&](Index begin, Index end) {
    for (Index item = begin; item < end; ++item) {
      const Block& block = blocks[item % per_line];
      for_each_block(0, run, kPiece, [&](Index at, int floats) {
        map_piece(block, item / per_line, at, {block.rows, block.span, floats}, 0, 0);
      });
    }
  });
}

/// Short runs do not fill a vector, so several outputs share one: output = input x spread block.
void map_lines(const kernels::MapAxis<float>& kernel, const Lines& lines) {
  constexpr int kLinesPerCall = 24;
  const auto run = static_cast<int>(lines.run);
  const std::vector<Block> blocks = cut_into_blocks(
      kernel.matrix, lines.outputs, kLineFloats / run,
      [&](const Block& block) { return block.span * run * kLineFloats; },
      [&](Block& block, int row, int column, float weight) {
        for (int c = 0; c < run; ++c) {
          block.entries[(column * run + c) * kLineFloats + row * run + c] = weight;
        }
      });
  const Index inputs = Index{lines.inputs} * run;
  const Index outputs = Index{lines.outputs} * run;
  parallel_for(lines.count, kFloatsPerThread / outputs, [&](Index begin, Index end) {
    for_each_block(begin, end, kLinesPerCall, [&](Index line, int count) {
      for (const Block& block : blocks) {
        multiply({count, block.span * run, block.rows * run},
                 {kernel.x + line * inputs + block.first * run, inputs},
                 {block.entries.data(), kLineFloats},
                 {kernel.out + line * outputs + block.row * run, outputs}, Update::overwrite);
      }
    });
  });
}

}  // namespace

template <>
bool launch_tuned(const Shape& domain, const kernels::MapAxis<float>& kernel) {
  const int outputs = domain.extent[kernel.axis];
  const Index run = domain.extent.stride(kernel.axis) * domain.channels;
  const Lines lines{domain.elements() / (outputs * run), kernel.input.extent[kernel.axis], outputs,
                    run};
  (run < 4 ? map_lines : map_runs)(kernel, lines);
  return true;
}

}  // namespace voxwarp::cpu
