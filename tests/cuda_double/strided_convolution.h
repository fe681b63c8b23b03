#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/convolver.h"

namespace voxwarp::simulated {

/// A tensor as cuDNN sees it: five dimensions in the order N, C, D, H, W, with any strides.
struct StridedTensor {
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  DType dtype = DType::float32;
  std::byte* data = nullptr;

  Shape shape() const;
  /// From its first element to the end of its last.
  std::size_t bytes() const;
};

/// Which of input, weights and output each pass writes.
constexpr std::array<int, 3> kWrittenBy{2, 0, 1};

/// Gathers the tensors (input, weights, output) by their strides, convolves them on the CPU in
/// float32 and scatters the result.
void convolve(int pass, ConvolutionProblem problem, const std::array<StridedTensor, 3>& tensors,
              bool rounds_to_tf32);

}  // namespace voxwarp::simulated
