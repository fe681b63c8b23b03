#include "core/cpu/convolution/direct.h"

#include <algorithm>
#include <cstring>

#include "core/cpu/convolution/filter_matrices.h"
#include "core/cpu/matrix_product.h"
#include "core/cpu/workers.h"
#include "core/kernel.h"

namespace voxwarp::cpu {
namespace {

// Output voxels in one matrix product.
constexpr int kBlock = 48;

/// Consecutive voxels of one output row, and one row of taps in their windows.
class RowSegment {
 public:
  /// From voxel `first` of the output, counted across the samples, to at most `limit` voxels.
  RowSegment(const ConvolutionProblem& problem, Index first, int limit)
      : problem_(problem),
        at_(Site::of(problem.output.with_channels(1), first)),
        count_(std::min(limit, problem.output.extent.i - at_.i)) {}

  int count() const { return count_; }

  /// The offset of the input row under these taps, or -1 if they lie in the padding.
  Index input_row(int tap_j, int tap_k) const {
    const int j = at_.j * problem_.stride - problem_.pad_before.j + tap_j;
    const int k = at_.k * problem_.stride - problem_.pad_before.k + tap_k;
    const Extent& extent = problem_.input.extent;
    if (j < 0 || j >= extent.j || k < 0 || k >= extent.k) return -1;
    return problem_.input.offset(at_.n, 0, j, k);
  }

  /// Calls visit(voxel, start, begin, end): the row of taps starts `start` floats into the input
  /// row, and its floats [begin, end) lie within it.
  template <class Visit>
  void for_each_voxel(const Visit& visit) const {
    const int channels = problem_.input.channels;
    const int run = problem_.window.i * channels;
    const int length = problem_.input.extent.i * channels;
    const int step = problem_.stride * channels;
    int start = at_.i * step - problem_.pad_before.i * channels;
    for (int voxel = 0, count = count_; voxel < count; ++voxel, start += step) {
      if (start >= 0 && start + run <= length) {
        visit(voxel, start, 0, run);
      } else {
        visit(voxel, start, std::clamp(-start, 0, run), std::clamp(length - start, 0, run));
      }
    }
  }

 private:
  const ConvolutionProblem& problem_;
  Site at_;
  int count_;
};

/// Writes the windows of `count` output voxels as rows, `pitch` apart, in the weights' order. It
/// may overwrite three floats behind each.
void gather_windows(const ConvolutionProblem& problem, const float* input, Index first, int count,
                    float* windows, Index pitch) {
  const int run = problem.window.i * problem.input.channels;
  for (int done = 0; done < count;) {
    const RowSegment segment(problem, first + done, count - done);
    float* taps = windows + done * pitch;
    for (int tap_k = 0; tap_k < problem.window.k; ++tap_k) {
      for (int tap_j = 0; tap_j < problem.window.j; ++tap_j, taps += run) {
        const Index row = segment.input_row(tap_j, tap_k);
        segment.for_each_voxel([=](int voxel, int start, int begin, int end) {
          float* to = taps + voxel * pitch;
          if (row >= 0 && end - begin == run) {
            for (int f = 0; f < run; f += 4) std::memcpy(to + f, input + row + start + f, 16);
            return;
          }
          std::fill_n(to, run, 0.0F);
          for (int f = begin; row >= 0 && f < end; ++f) to[f] = input[row + start + f];
        });
      }
    }
    done += segment.count();
  }
}

/// Adds layer `tap_k` of the windows of `count` output voxels to the input's gradient.
void scatter_layers(const ConvolutionProblem& problem, const float* layers, Index pitch,
                    Index first, int count, int tap_k, float* gradient) {
  const int run = problem.window.i * problem.input.channels;
  for (int done = 0; done < count;) {
    const RowSegment segment(problem, first + done, count - done);
    for (int tap_j = 0; tap_j < problem.window.j; ++tap_j) {
      const Index row = segment.input_row(tap_j, tap_k);
      if (row < 0) continue;
      const float* taps = layers + done * pitch + tap_j * run;
      segment.for_each_voxel([=](int voxel, int start, int begin, int end) {
        const float* __restrict from = taps + voxel * pitch + begin;
        float* __restrict to = gradient + row + start + begin;
        for (int f = 0; f < end - begin; ++f) to[f] += from[f];
      });
    }
    done += segment.count();
  }
}

Index voxels_of(const Shape& shape) { return shape.batch * shape.extent.voxels(); }

class DirectConvolver final : public Convolver {
 public:
  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    const FilterMatrices filter(problem.weights(), FilterMatrices::Rows::input_channels);
    const Tensor packed = filter.pack(weights);
    const Matrices<const float> matrix{packed.data(), filter.width()};
    const auto depth = static_cast<int>(problem.weights().sample_elements());
    const int channels = problem.output.channels;
    const Index pitch = staggered(depth + 3);
    const float* source = input.data();
    float* result = output.data();
    const Workers workers(input.device(), voxels_of(problem.output), kBlock,
                          kBlock * (pitch + filter.width()));
    workers.run([&](Index begin, Index end, float* windows) {
      for_each_block(begin, end, kBlock, [&](Index first, int count) {
        gather_windows(problem, source, first, count, windows, pitch);
        const bool padded = filter.width() != channels;
        float* to = result + first * channels;
        float* sums = padded ? windows + kBlock * pitch : to;
        multiply({count, depth, filter.width()}, {windows, pitch}, matrix, {sums, filter.width()},
                 Update::overwrite);
        for (int voxel = 0; padded && voxel < count; ++voxel) {
          std::copy_n(sums + voxel * filter.width(), channels, to + voxel * channels);
        }
      });
    });
  }

  // Windows overlap, so a thread owns planes of the input and collects what falls into them.
  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    const Shape& in = problem.input;
    const Shape& out = problem.output;
    const int layer = problem.window.i * problem.window.j * in.channels;
    const int pitch = padded_width(layer);
    const Index plane_floats = in.extent.stride(2) * in.channels;
    const Matrices<const float> filters{weights.data(), problem.weights().sample_elements()};
    const Matrices<const float> gradients{output_gradient.data(), out.channels};
    float* result = input_gradient.data();
    const Workers workers(weights.device(), Index{in.batch} * in.extent.k, 1, kBlock * pitch);
    workers.run([&](Index begin, Index end, float* layers) {
      for (Index plane = begin; plane < end; ++plane) {
        std::fill_n(result + plane * plane_floats, plane_floats, 0.0F);
        for (int tap_k = 0; tap_k < problem.window.k; ++tap_k) {
          const Index reach = plane % in.extent.k + problem.pad_before.k - tap_k;
          const Index k = reach / problem.stride;
          if (reach < 0 || reach % problem.stride != 0 || k >= out.extent.k) continue;
          const Index start = (plane / in.extent.k * out.extent.k + k) * out.extent.stride(2);
          for_each_block(0, out.extent.stride(2), kBlock, [&](Index first, int count) {
            multiply({count, out.channels, pitch}, gradients + (start + first) * out.channels,
                     filters + tap_k * layer, {layers, pitch}, Update::overwrite);
            scatter_layers(problem, layers, pitch, start + first, count, tap_k, result);
          });
        }
      }
    });
  }

  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    const FilterMatrices filter(problem.weights(), FilterMatrices::Rows::input_channels);
    const auto depth = static_cast<int>(problem.weights().sample_elements());
    const Index pitch = staggered(depth + 3);
    const Matrices<const float> gradients{output_gradient.data(), problem.output.channels};
    const float* source = input.data();
    const Workers workers(input.device(), voxels_of(problem.output), kBlock,
                          filter.floats() + kBlock * pitch);
    workers.run([&](Index begin, Index end, float* sums) {
      float* windows = sums + filter.floats();
      for_each_block(begin, end, kBlock, [&](Index first, int count) {
        gather_windows(problem, source, first, count, windows, pitch);
        multiply({depth, count, filter.width()}, Matrices<const float>{windows, pitch}.transposed(),
                 gradients + first * gradients.row, {sums, filter.width()},
                 first == begin ? Update::overwrite : Update::add);
      });
    });
    filter.unpack_sum(workers, weights_gradient);
  }
};

}  // namespace

std::unique_ptr<Convolver> make_direct_convolver() { return std::make_unique<DirectConvolver>(); }

}  // namespace voxwarp::cpu
