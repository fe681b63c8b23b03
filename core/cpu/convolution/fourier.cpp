// Overlap-save: patches of 16 voxels a side overlap by window - 1, and each gives the tile of the
// output that the transform's wrapping round leaves intact.
#include <algorithm>

#include "core/cpu/convolution/filter_matrices.h"
#include "core/cpu/convolution/fourier_transform.h"
#include "core/cpu/convolution/method.h"
#include "core/cpu/matrix_product.h"
#include "core/cpu/workers.h"

namespace voxwarp::cpu {
namespace {

using Rows = FilterMatrices::Rows;
using Strides = std::array<Index, 3>;

/// Tiles in one matrix product: one block of its kernel, and few enough to stay in the cache.
constexpr int kBlock = 12;
/// Filters are transformed this many floats at a time, which keeps their spectrum in the cache.
constexpr int kFilterSlice = 64;
/// Each worker transforms a whole filter's gradient back, which fewer tiles would not repay.
constexpr int kLeastGradientTiles = 4;

/// The tiles that cover an output, and how their spectra are laid out.
class Tiling {
 public:
  Tiling(int window, const Shape& output)
      : window_(window), step_(kFourierSide - window + 1), batch_(output.batch) {
    for (int axis = 0; axis < 3; ++axis) grid_[axis] = pieces(output.extent[axis], step_);
  }

  int window() const { return window_; }
  int step() const { return step_; }
  Index tiles() const { return batch_ * grid_.voxels(); }

  /// For a spectrum with `point` floats at each of its points.
  static Strides spectrum_strides(Index point) {
    return {point, kFourierSide * point, staggered(kFourierSide * kFourierSide * point)};
  }
  static Index spectrum_floats(Index point) { return kFourierSide * spectrum_strides(point)[2]; }

  Cube tile(const Tensor& tensor, Index index) const {
    return cube(tensor, index, step_, {0, 0, 0});
  }
  Cube patch(const Tensor& tensor, Index index, const Extent& pad) const {
    return cube(tensor, index, kFourierSide, pad);
  }

 private:
  /// What `tensor` has of the cube of `length` that starts `pad` before a tile.
  Cube cube(const Tensor& tensor, Index index, int length, const Extent& pad) const {
    const Shape& shape = tensor.shape();
    Cube part{.ahead = Index{step_} * shape.channels};
    Index offset = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int origin = static_cast<int>(index % grid_[axis]) * step_ - pad[axis];
      index /= grid_[axis];
      part.stride[axis] = shape.extent.stride(axis) * shape.channels;
      part.begin[axis] = std::clamp(-origin, 0, length);
      part.end[axis] = std::clamp(shape.extent[axis] - origin, part.begin[axis], length);
      offset += std::clamp(origin, 0, shape.extent[axis] - 1) * part.stride[axis];
    }
    part.data = static_cast<float*>(tensor.raw()) + index * shape.sample_elements() + offset;
    return part;
  }

  int window_;
  int step_;
  int batch_;
  Extent grid_;
};

/// One matrix at each point of a spectrum.
struct PointMatrices {
  Spectrum first_row;
  Index row;
  Index column = 1;

  PointMatrices transposed() const { return {first_row, column, row}; }

  template <class T>
  Matrices<T> along_row(int j, int k) const {
    return {first_row.data + j * first_row.stride[1] + k * first_row.stride[2], row,
            first_row.stride[0], column};
  }
};

/// Which factor of a product is conjugated.
enum class Conjugate { left, right };

/// c = a b or c += a b at every point, in the order of their addresses. With b conjugated,
///   re c = re a re b + im a im b,   im c = im a re b - re a im b,
/// and with a conjugated the imaginary part changes its sign.
void multiply_points(ProductSize size, const PointMatrices& a, const PointMatrices& b,
                     const PointMatrices& c, Conjugate conjugate, Update update) {
  size.count = kFourierSide / 2;
  for (int k = 0; k < kFourierSide; ++k) {
    for (int j = 0; j < kFourierSide; ++j) {
      const auto a_re = a.along_row<const float>(j, k);
      const auto b_re = b.along_row<const float>(j, k);
      const auto c_re = c.along_row<float>(j, k);
      multiply(size, a_re, b_re, c_re, update);
      const auto a_im = a_re + size.count * a_re.next;
      const auto b_im = b_re + size.count * b_re.next;
      const auto c_im = c_re + size.count * c_re.next;
      const bool right = conjugate == Conjugate::right;
      multiply(size, a_im, b_im, c_re, Update::add);
      multiply(size, right ? a_im : a_re, right ? b_re : b_im, c_im, update);
      multiply(size, right ? a_re : a_im, right ? b_im : b_re, c_im, Update::subtract);
    }
  }
}

Cube filter_cube(float* matrices, Index tap_floats, int window) {
  return {matrices,
          {tap_floats, window * tap_floats, window * window * tap_floats},
          Extent::cube(0),
          Extent::cube(window)};
}

/// Writes a tile whose channels do not fill whole vectors, by way of `spare`.
void contract_narrow(const Spectrum& from, const Cube& to, int width, float* spare) {
  const Index row = to.end.i * to.stride[0];
  contract(from, {spare, {to.stride[0], row, row * to.end.j}, to.begin, to.end}, width);
  for (int k = 0; k < to.end.k; ++k) {
    for (int j = 0; j < to.end.j; ++j, spare += row) {
      std::copy_n(spare, row, to.data + j * to.stride[1] + k * to.stride[2]);
    }
  }
}

class FourierConvolver final : public Convolver {
 public:
  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    correlate(input, weights, {problem.weights(), Rows::input_channels}, problem.pad_before,
              output);
  }

  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    correlate(output_gradient, weights, transposed_filter(problem), transposed_pad(problem),
              input_gradient);
  }

  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    const Tiling tiling(problem.window.i, problem.output);
    const int in_width = padded_width(problem.input.channels);
    const int out_width = padded_width(problem.output.channels);
    // The side with less padding goes into the vector lanes.
    const bool by_input = problem.input.channels * out_width < problem.output.channels * in_width;
    const FilterMatrices filter(problem.weights(),
                                by_input ? Rows::input_channels : Rows::output_channels);

    // A worker's scratch: the taps, their spectrum, and a slot for each patch and tile of a block.
    const Index point = staggered(filter.tap_floats());
    const Index slot =
        staggered(Tiling::spectrum_floats(in_width) + Tiling::spectrum_floats(out_width));
    const Index sums_at = round_up(filter.floats(), kLineFloats);
    const Index slots_at = sums_at + Tiling::spectrum_floats(point);
    const Workers workers(input.device(), tiling.tiles(), kLeastGradientTiles,
                          slots_at + kBlock * slot);
    workers.run([&](Index begin, Index end, float* scratch) {
      const PointMatrices sums{{scratch + sums_at, Tiling::spectrum_strides(point)},
                               filter.width()};
      const PointMatrices patches{{scratch + slots_at, Tiling::spectrum_strides(in_width)}, slot};
      const PointMatrices tiles{{scratch + slots_at + Tiling::spectrum_floats(in_width),
                                 Tiling::spectrum_strides(out_width)},
                                slot};
      for_each_block(begin, end, kBlock, [&](Index first, int count) {
        for (int t = 0; t < count; ++t) {
          expand(tiling.patch(input, first + t, problem.pad_before), row_of(patches, t), in_width);
          expand(tiling.tile(output_gradient, first + t), row_of(tiles, t), out_width);
        }
        multiply_points({filter.rows(), count, filter.width()},
                        (by_input ? patches : tiles).transposed(), by_input ? tiles : patches, sums,
                        by_input ? Conjugate::right : Conjugate::left,
                        first == begin ? Update::overwrite : Update::add);
      });
      for_each_block(0, filter.tap_floats(), kFilterSlice, [&](Index first, int count) {
        contract({scratch + sums_at + first, sums.first_row.stride},
                 filter_cube(scratch + first, filter.tap_floats(), tiling.window()), count);
      });
    });
    filter.unpack_sum(workers, weights_gradient);
  }

 private:
  static Spectrum row_of(const PointMatrices& matrices, int row) {
    return {matrices.first_row.data + row * matrices.row, matrices.first_row.stride};
  }

  static void correlate(const Tensor& source, const Tensor& weights, const FilterMatrices& filter,
                        const Extent& pad, const Tensor& result) {
    const Tiling tiling(weights.extent().i, result.shape());
    const Index point = staggered(filter.tap_floats());
    const Tensor filter_spectrum = scratch_floats(source.device(), Tiling::spectrum_floats(point));
    const PointMatrices filters{{filter_spectrum.data(), Tiling::spectrum_strides(point)},
                                filter.width()};
    expand_filter(filter, weights, filters.first_row);

    // A tile's spectrum overwrites its patch's, always at least a row behind what is still to be
    // read. That halves the memory, and the writes find their lines in the cache.
    const int in_width = padded_width(source.channels());
    const int out_width = filter.width();
    const Index in_floats = Tiling::spectrum_floats(in_width);
    const Index lead = round_up(kFourierSide * out_width, kLineFloats) +
                       std::max<Index>(0, Tiling::spectrum_floats(out_width) - in_floats);
    const Index slot = staggered(lead + in_floats);
    const Index spare = Extent::cube(tiling.step()).voxels() * result.channels() + out_width;
    const Workers workers(source.device(), tiling.tiles(), 1, kBlock * slot + spare);
    workers.run([&](Index begin, Index end, float* scratch) {
      const PointMatrices patches{{scratch + lead, Tiling::spectrum_strides(in_width)}, slot};
      const PointMatrices tiles{{scratch, Tiling::spectrum_strides(out_width)}, slot};
      for_each_block(begin, end, kBlock, [&](Index first, int count) {
        for (int t = 0; t < count; ++t) {
          expand(tiling.patch(source, first + t, pad), row_of(patches, t), in_width);
        }
        multiply_points({count, filter.rows(), out_width}, patches, filters, tiles,
                        Conjugate::right, Update::overwrite);
        for (int t = 0; t < count; ++t) {
          const Cube tile = tiling.tile(result, first + t);
          if (out_width == result.channels()) {
            contract(row_of(tiles, t), tile, out_width);
          } else {
            contract_narrow(row_of(tiles, t), tile, out_width, scratch + kBlock * slot);
          }
        }
      });
    });
  }

  static void expand_filter(const FilterMatrices& filter, const Tensor& weights,
                            const Spectrum& spectrum) {
    const Tensor packed = filter.pack(weights);
    float* matrices = packed.data();
    const Index floats = filter.tap_floats();
    parallel_for(pieces(floats, kFilterSlice), 1, [&](Index begin, Index end) {
      for_each_block(begin * kFilterSlice, std::min(floats, end * kFilterSlice), kFilterSlice,
                     [&](Index first, int count) {
                       expand(filter_cube(matrices + first, floats, weights.extent().i),
                              {spectrum.data + first, spectrum.stride}, count);
                     });
    });
  }
};

}  // namespace

std::unique_ptr<Convolver> make_fourier_convolver() { return std::make_unique<FourierConvolver>(); }

}  // namespace voxwarp::cpu
