// A row of the target is the sum, over the taps along j and k, of a source row times a RowBand. So
// one call of `multiply` gives a slab of rows, with those taps as its terms.
#include <algorithm>

#include "core/cpu/convolution/filter_matrices.h"
#include "core/cpu/convolution/method.h"
#include "core/cpu/convolution/row_band.h"
#include "core/cpu/matrix_product.h"

namespace voxwarp::cpu {
namespace {

using Rows = FilterMatrices::Rows;

/// The input under one slab is about this large, so that it stays in the cache.
constexpr Index kSlabFloats = 24576;
/// A pointwise convolution joins rows up to this many voxels.
constexpr int kLongestJoinedRow = 512;

/// Where a box of voxels lies in memory, and the floats from one row, or plane, to the next.
struct Box {
  const float* data;
  Index row;
  Index plane;
};

/// The box of `size` from `origin` in one sample: in place if it lies inside, and otherwise copied
/// to `spare` with zeros around it.
Box padded_box(const float* sample, const Shape& shape, Extent origin, Extent size, float* spare) {
  const Extent& extent = shape.extent;
  bool inside = true;
  for (int axis = 0; axis < 3; ++axis) {
    inside = inside && origin[axis] >= 0 && origin[axis] + size[axis] <= extent[axis];
  }
  const Index channels = shape.channels;
  if (inside) {
    return {sample + shape.offset(0, origin.i, origin.j, origin.k), extent.i * channels,
            extent.stride(2) * channels};
  }
  const Index row = size.i * channels;
  const Index begin = std::clamp(-origin.i, 0, size.i) * channels;
  const Index end = std::clamp((extent.i - origin.i) * channels, begin, row);
  float* to = spare;
  for (int k = origin.k; k < origin.k + size.k; ++k) {
    for (int j = origin.j; j < origin.j + size.j; ++j, to += row) {
      if (j < 0 || j >= extent.j || k < 0 || k >= extent.k) {
        std::fill_n(to, row, 0.0F);
        continue;
      }
      std::fill(to, to + begin, 0.0F);
      std::copy_n(sample + shape.offset(0, origin.i, j, k) + begin, end - begin, to + begin);
      std::fill(to + end, to + row, 0.0F);
    }
  }
  return {spare, row, row * size.j};
}

/// Rows of one plane of the target: the unit of work.
struct Slab {
  Index n;
  int k;
  int j;
  int rows;
};

/// The taps along one axis that reach a target position: `count` of them from `first`. The first
/// reads the position `source`.
struct Taps {
  int first;
  int count;
  int source;
};

enum class Direction { input_to_output, output_to_input };

/// One direction of a convolution, from a source to a target that is cut into slabs.
class Mapping {
 public:
  Mapping(const ConvolutionProblem& problem, Direction direction)
      : problem_(with_long_rows(problem)),
        transposed_(direction == Direction::output_to_input),
        band_({source().channels, target().channels, problem.window.i, problem.stride,
               problem.pad_before.i, transposed_}),
        groups_(pieces(target().extent.i, band_.group())) {
    // As many rows as kSlabFloats allows, evened out among the slabs of a plane.
    const Index wanted = kSlabFloats * target().extent.j / source_box_floats(target().extent.j);
    slabs_per_plane_ = pieces(target().extent.j, std::max<Index>(wanted, 1));
    slab_rows_ = pieces(target().extent.j, slabs_per_plane_);
    slabs_per_plane_ = pieces(target().extent.j, slab_rows_);
  }

  bool transposed() const { return transposed_; }
  const Shape& source() const { return transposed_ ? problem_.output : problem_.input; }
  const Shape& target() const { return transposed_ ? problem_.input : problem_.output; }
  const RowBand& band() const { return band_; }
  /// In a row of the target, counting an incomplete one.
  int groups() const { return groups_; }

  Index slabs() const { return Index{target().batch} * target().extent.k * slabs_per_plane_; }
  Slab slab(Index index) const {
    const Index plane = index / slabs_per_plane_;
    const int j = static_cast<int>(index % slabs_per_plane_) * slab_rows_;
    return {plane / target().extent.k, static_cast<int>(plane % target().extent.k), j,
            std::min(slab_rows_, target().extent.j - j)};
  }

  Taps taps(int axis, int position) const {
    const int window = problem_.window[axis];
    const int stride = problem_.stride;
    if (!transposed_) return {0, window, stride * position - problem_.pad_before[axis]};
    const int reach = position + problem_.pad_before[axis];
    return {reach % stride, pieces(window - reach % stride, stride), reach / stride};
  }

  /// The source voxels that a slab depends on.
  Extent source_origin(const Slab& slab) const {
    return {band_.first(), taps(1, slab.j).source - reach_back(1),
            taps(2, slab.k).source - reach_back(2)};
  }
  Box source_box(const float* source_data, const Slab& slab, float* spare) const {
    return padded_box(source_data + slab.n * source().sample_elements(), source(),
                      source_origin(slab), source_size(slab.rows), spare);
  }
  Index source_box_floats() const { return source_box_floats(slab_rows_); }

  /// The slab itself, in whole groups.
  Box target_box(const float* target_data, const Slab& slab, float* spare) const {
    return padded_box(target_data + slab.n * target().sample_elements(), target(),
                      {0, slab.j, slab.k}, {groups_ * band_.group(), slab.rows, 1}, spare);
  }
  Index target_box_floats() const { return Index{slab_rows_} * groups_ * band_.columns(); }

 private:
  /// A pointwise convolution has no neighbours to respect, and longer rows make larger products.
  static ConvolutionProblem with_long_rows(ConvolutionProblem problem) {
    Extent& extent = problem.input.extent;
    if (problem.window != Extent::cube(1) || problem.stride != 1) return problem;
    int joined = std::clamp(kLongestJoinedRow / extent.i, 1, extent.j);
    while (extent.j % joined != 0) --joined;
    extent = problem.output.extent = {extent.i * joined, extent.j / joined, extent.k};
    return problem;
  }

  /// How many source rows, or planes, the later taps read before the one that the first tap reads.
  int reach_back(int axis) const {
    return transposed_ ? (problem_.window[axis] - 1) / problem_.stride : 0;
  }
  Extent source_size(int rows) const {
    const int length = (groups_ - 1) * band_.step() + band_.span();
    const int stride = problem_.stride;
    if (!transposed_) return {length, (rows - 1) * stride + problem_.window.j, problem_.window.k};
    return {length, pieces(rows - 1, stride) + 1 + reach_back(1), 1 + reach_back(2)};
  }
  Index source_box_floats(int rows) const {
    return round_up(source_size(rows).voxels() * source().channels, kLineFloats);
  }

  ConvolutionProblem problem_;
  bool transposed_;
  RowBand band_;
  int groups_;
  int slabs_per_plane_ = 1;
  int slab_rows_ = 1;
};

/// One band for each row of taps.
Tensor spread_weights(const RowBand& band, const Tensor& weights, Rows rows) {
  const FilterMatrices filter(weights.shape(), rows);
  const Tensor packed = filter.pack(weights);
  const Index count = Index{weights.extent().j} * weights.extent().k;
  Tensor bands = scratch_floats(weights.device(), count * band.floats());
  const float* from = packed.data();
  float* to = bands.data();
  parallel_for(count, kFloatsPerThread / band.floats(), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      band.spread(from + row * weights.extent().i * filter.tap_floats(), to + row * band.floats());
    }
  });
  return bands;
}

void correlate(const ConvolutionProblem& problem, Direction direction, const Tensor& source,
               const Tensor& weights, const Tensor& target) {
  const Mapping map(problem, direction);
  const bool transposed = map.transposed();
  const RowBand& band = map.band();
  const Tensor bands =
      spread_weights(band, weights, transposed ? Rows::output_channels : Rows::input_channels);
  // Transposed, neighbouring rows use different taps, and further taps read earlier rows.
  const int phases = transposed ? problem.stride : 1;
  const Index tap_step = Index{phases} * band.floats();
  const Index sign = transposed ? -1 : 1;
  const Matrices<const float> filters{
      .data = bands.data(), .row = band.width(), .term = {tap_step, tap_step * problem.window.j}};
  const Index row_floats = Index{map.target().extent.i} * map.target().channels;
  const auto whole_groups = static_cast<int>(row_floats / band.columns());
  const auto last_columns = static_cast<int>(row_floats % band.columns());
  const float* from = source.data();
  float* to = target.data();

  // The rows phase, phase + phases, ... of a slab, which use the same taps.
  const auto run_phase = [&](const Slab& slab, const Box& box, int phase) {
    const Taps j = map.taps(1, slab.j + phase);
    const Taps k = map.taps(2, slab.k);
    const int rows = pieces(slab.rows - phase, phases);
    const Matrices<float> c{
        to + map.target().offset(static_cast<int>(slab.n), 0, slab.j + phase, slab.k),
        band.columns(), phases * row_floats};
    if (j.count == 0 || k.count == 0) {
      for (int row = 0; row < rows; ++row) std::fill_n(c.data + row * c.next, row_floats, 0.0F);
      return;
    }
    const Extent origin = map.source_origin(slab);
    const Matrices<const float> a{
        .data = box.data + (j.source - origin.j) * box.row + (k.source - origin.k) * box.plane,
        .row = Index{band.step()} * map.source().channels,
        .next = problem.stride / phases * box.row,
        .term = {sign * box.row, sign * box.plane}};
    const auto b = filters + Index{k.first * problem.window.j + j.first} * band.floats();
    if (whole_groups > 0) {
      multiply({whole_groups, band.depth(), band.columns(), rows, {j.count, k.count}}, a, b, c,
               Update::overwrite);
    }
    if (last_columns > 0) {
      // The incomplete groups of all the rows make one product.
      multiply({rows, band.depth(), last_columns, 1, {j.count, k.count}},
               {.data = a.data + whole_groups * a.row, .row = a.next, .term = a.term}, b,
               {c.data + whole_groups * c.row, c.next}, Update::overwrite);
    }
  };
  parallel_with_scratch(source.device(), map.slabs(), 1, map.source_box_floats(),
                        [&](Index begin, Index end, float* spare) {
                          for (Index index = begin; index < end; ++index) {
                            const Slab slab = map.slab(index);
                            const Box box = map.source_box(from, slab, spare);
                            for (int phase = 0; phase < std::min(phases, slab.rows); ++phase)
                              run_phase(slab, box, phase);
                          }
                        });
}

class DirectConvolver final : public Convolver {
 public:
  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    correlate(problem, Direction::input_to_output, input, weights, output);
  }

  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    correlate(problem, Direction::output_to_input, output_gradient, weights, input_gradient);
  }

  // The gradient of a band is the transposed source rows times the target's. Each worker sums it
  // over its slabs, and then folds it into taps.
  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    const Mapping map(problem, Direction::input_to_output);
    const RowBand& band = map.band();
    const Extent& window = problem.window;
    const FilterMatrices filter(problem.weights(), Rows::input_channels);
    // A worker's scratch: the taps, the bands' sums, and a padded box of each volume.
    const Index sums_at = round_up(filter.floats(), kLineFloats);
    const Index inputs_at = sums_at + round_up(window.j * window.k * band.floats(), kLineFloats);
    const Index gradients_at = inputs_at + map.source_box_floats();
    const float* inputs = input.data();
    const float* gradients = output_gradient.data();
    const Workers workers(input.device(), map.slabs(), 1, gradients_at + map.target_box_floats());
    workers.run([&](Index begin, Index end, float* scratch) {
      const Matrices<float> sums{scratch + sums_at, band.width(), band.floats()};
      for (Index index = begin; index < end; ++index) {
        const Slab slab = map.slab(index);
        const Box x = map.source_box(inputs, slab, scratch + inputs_at);
        const Box y = map.target_box(gradients, slab, scratch + gradients_at);
        const Index group_step = Index{band.step()} * problem.input.channels;
        for (Index k = 0; k < window.k; ++k) {
          const Matrices<const float> a{.data = x.data + k * x.plane,
                                        .row = group_step,
                                        .next = x.row,
                                        .term = {problem.stride * x.row, 0}};
          const Matrices<const float> b{.data = y.data, .row = band.columns(), .term = {y.row, 0}};
          multiply({band.depth(), map.groups(), band.columns(), window.j, {slab.rows, 1}},
                   a.transposed(), b, sums + k * window.j * sums.next,
                   index == begin ? Update::overwrite : Update::add);
        }
      }
      for (Index row = 0; row < window.j * window.k; ++row) {
        band.fold(sums.data + row * sums.next, scratch + row * window.i * filter.tap_floats());
      }
    });
    filter.unpack_sum(workers, weights_gradient);
  }
};

}  // namespace

std::unique_ptr<Convolver> make_direct_convolver() { return std::make_unique<DirectConvolver>(); }

}  // namespace voxwarp::cpu
