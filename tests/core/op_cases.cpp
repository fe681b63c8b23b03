#include "tests/core/op_cases.h"

#include "core/kernel.h"
#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/convolution.h"
#include "core/ops/linear_change.h"
#include "core/ops/losses/correlation.h"
#include "core/ops/losses/mean.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/mind.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "core/random.h"

namespace voxwarp::test {
namespace {

using Cases = std::vector<OpCase>;
using T = const Tensors&;

constexpr Extent kGrid{7, 6, 9};
constexpr Shape kImage{2, kGrid, 1};
constexpr Shape kField{2, kGrid, 3};
constexpr Shape kFeatures{2, kGrid, 6};
constexpr Extent kSlice{9, 7, 1};

/// No two values are closer than 0.05.
Sample distinct_values(const Shape& shape) {
  Sample sample{shape};
  for (Index n = 0; n < shape.elements(); ++n) {
    sample.values.push_back(0.05F * static_cast<float>(n % 251) - 6);
  }
  RandomStream({}).shuffle(sample.values);
  return sample;
}

/// Large values of either sign, which keep a sum with small ones away from a rectifier's kink.
Sample far_from_zero(const Shape& shape, int seed) {
  Sample sample = noise(shape, seed);
  for (float& value : sample.values) value += value > 0 ? 4 : -4;
  return sample;
}

/// Every central difference is far from zero.
Sample slopes(const Shape& shape) {
  Sample sample = noise(shape, 3, -0.1, 0.1);
  for (Index element = 0; element < shape.elements(); ++element) {
    const Site at = Site::of(shape, element);
    sample.values[element] +=
        0.3F * static_cast<float>((at.i - at.j + at.k) * (at.c == 1 ? -1 : 1));
  }
  return sample;
}

void add_elementwise(Cases& cases) {
  const Sample a = noise(kFeatures, 1);
  const Sample b = noise(kFeatures, 2);
  const Sample per_channel = noise(Shape::vector(6), 3, -0.1, 0.1);
  cases.insert(
      cases.end(),
      {{"combine", {[](T x) { return combine(x[0], 2, x[1], -0.5F); }, {a, b}}, 2},
       {"add_to_itself", {[](T x) { return add(x[0], scale(x[0], 3)); }, {a}}, 1},
       {"scale_samples",
        {[](T x) { return scale_samples(x[0], x[1]); }, {a}, {noise(Shape::per_sample(2), 4)}}},
       {"scale_components",
        {[](T x) {
           return scale_components(x[0], {1, -2, 3});
         },
         {noise(kField, 5)}}},
       {"bias", {[](T x) { return add_bias(x[0], x[1]); }, {a, per_channel}}, 1},
       {"bias_and_leaky_relu",
        {[](T x) { return add_bias(x[0], x[1], Rectifier::leaky(0.2F)); },
         {noise_between_integers(kFeatures, 6, 2), per_channel}},
        1},
       {"softmax", {[](T x) { return foreground_softmax(x[0]); }, {noise(kField, 7, -4, 4)}}},
       {"sigmoid", {[](T x) { return foreground_softmax(x[0]); }, {noise(kImage, 8, -4, 4)}}},
       {"join_channels", {[](T x) { return join_channels(x[0], x[1]); }, {a, noise(kField, 9)}}, 2},
       {"slice_channels", {[](T x) { return slice_channels(x[0], 2, 3); }, {a}}, 1},
       {"sum_channel_halves", {[](T x) { return sum_channel_halves(x[0]); }, {a}}, 1},
       {"join_and_slice_samples",
        {[](T x) { return slice_samples(join_samples(x[0], x[1]), 1, 2); }, {a, b}},
        2},
       {"swap_sample_halves", {[](T x) { return swap_sample_halves(x[0]); }, {a}}, 1}});
}

void add_convolutions(Cases& cases) {
  const auto add_case = [&](const std::string& name, Shape input, int outputs, int window,
                            ConvolutionOptions options) {
    const Sample weights = noise({outputs, Extent::cube(window), input.channels}, 2, -0.3, 0.3);
    cases.push_back(
        {"convolve_" + name,
         {[=](T x) { return convolve(x[0], x[1], options); }, {noise(input, 1), weights}},
         1});
  };
  add_case("thin", kField, 2, 3, {});
  add_case("wide", {1, kGrid, 16}, 24, 3, {});
  add_case("slice", {2, {9, 1, 7}, 2}, 3, 3, {});
  add_case("window_7", {1, kGrid, 2}, 3, 7, {});
  add_case("pointwise", kFeatures, 5, 1, {});
  add_case("stride_same", kFeatures, 4, 3, {2, Padding::same});
  add_case("stride_centred", kImage, 8, 3, {2, Padding::centred});
  add_case("valid", kField, 2, 3, {1, Padding::valid});
  add_case("slice", {2, kSlice, 3}, 4, 3, {});
  add_case("slice_strided", {2, kSlice, 3}, 4, 3, {2, Padding::same});
  add_case("into_float32", kFeatures, 3, 3, {.in_float32 = true});
  cases.push_back({"convolve_transposed",
                   {[](T x) {
                      return convolve_transposed(x[0], x[1], kGrid, {2, Padding::same});
                    },
                    {noise({2, kGrid.halved(), 4}, 3), noise({4, Extent::cube(3), 5}, 4)}},
                   1});
}

void add_norms(Cases& cases) {
  const auto batch = [](const Tensor& x, const Normalization& norm) {
    const auto zeros = [&](int size) { return Tensor::zeros(x.device(), Shape::vector(size)); };
    return batch_norm(x, norm, {zeros(x.channels()), zeros(x.channels()), zeros(1)}, nullptr);
  };
  for (const int channels : {3, 16}) {
    const Shape shape = kImage.with_channels(channels);
    const Sample x = noise(shape, 1, 1, 4);
    const Sample residual = far_from_zero(shape, 2);
    const Sample weight = noise(Shape::vector(channels), 3, 0.5, 1.2);
    const Sample bias = noise(Shape::vector(channels), 4, -0.5, 0.5);
    const std::string of = "_of_" + std::to_string(channels);
    cases.insert(cases.end(),
                 {{"instance_norm" + of,
                   {[](T t) {
                      return instance_norm(t[0], {t[1], t[2]});
                    },
                    {x, weight, bias}},
                   1},
                  {"instance_norm_rectified" + of,
                   {[](T t) {
                      return instance_norm(t[0], {t[1], t[2], 1e-5F, {}, Rectifier::leaky(0.2F)});
                    },
                    {x, weight, far_from_zero(Shape::vector(channels), 5)}},
                   1},
                  {"batch_norm" + of,
                   {[=](T t) {
                      return batch(t[0], {t[1], t[2]});
                    },
                    {x, weight, bias}},
                   1},
                  {"batch_norm_residual_relu" + of,
                   {[=](T t) {
                      return batch(t[0], {t[2], t[3], 1e-3F, t[1], Rectifier::relu()});
                    },
                    {x, residual, weight, bias}},
                   2}});
  }
}

void add_resampling(Cases& cases) {
  const Sample features = noise(kFeatures, 1);
  const Sample field = noise_between_integers(kField, 2, 3);
  const Sample other_grid = noise({2, {5, 8, 6}, 2}, 3);
  cases.insert(
      cases.end(),
      {{"max_pool", {[](T x) { return max_pool(x[0]); }, {distinct_values({1, {7, 6, 3}, 2})}}, 1},
       {"filter",
        {[](T x) {
           return filter(x[0], {0.1, 0.5, 1, 0.2, -0.3});
         },
         {features}},
        1},
       {"resize",
        {[](T x) {
           return resize(x[0], {13, 4, 18});
         },
         {features}},
        1},
       {"resize_nearest",
        {[](T x) {
           return resize_nearest(x[0], {14, 11, 5});
         },
         {features}},
        1},
       {"resize_field",
        {[](T x) {
           return resize_field(x[0], {14, 11, 17});
         },
         {field}}},
       {"warp", {[](T x) { return warp(x[0], x[1], Outside::zero); }, {features, field}}, 1},
       {"warp_image",
        {[](T x) { return warp(x[1], x[0], Outside::zero); }, {field}, {noise(kImage, 4)}}},
       {"warp_slice",
        {[](T x) { return warp(x[0], x[1], Outside::zero); },
         {noise({2, kSlice, 2}, 5), noise_between_integers({2, kSlice, 3}, 6, 2)}},
        1},
       {"max_pool_slice",
        {[](T x) { return max_pool(x[0]); }, {distinct_values({1, kSlice, 2})}},
        1},
       {"mind_of_channels",
        {[](T x) { return mind_descriptor(x[0], {}, x[1]); },
         {noise({2, kSlice, 2}, 9, 0, 1)},
         {regions({2, kSlice, 1}, 10, 1)}},
        0,
        1e-3},
       {"warp_wide",
        {[](T x) { return warp(x[0], x[1], Outside::zero); }, {noise({2, kGrid, 16}, 5), field}},
        1},
       {"warp_other_grid_to_border",
        {[](T x) { return warp(x[0], x[1], Outside::border); }, {other_grid, field}},
        1},
       {"compose", {[](T x) { return compose(x[0], x[1]); }, {field, noise(kField, 6)}}},
       // Every intermediate displacement stays between 0 and 1, and so within one cell.
       {"integrate", {[](T x) { return integrate(x[0], 4); }, {waves(kField, 7, 0.35, 0.6)}}},
       {"affine_field",
        {[](T x) { return affine_field(x[0], kGrid); }, {noise(Shape::per_sample(2, 12), 8)}}},
       {"linear_change",
        {[](T x) {
           const Affine before{Matrix3{{{{1.5, 0.2, 0}, {-0.3, 2, 0.1}, {0, 0.4, 2.5}}}},
                               {-3, 1, 2}};
           return linear_change(x[0], {before, before, 4, {}, 0.3, 0.3});
         },
         {noise(Shape::vector(12), 8)}}},
       {"mind", {[](T x) { return mind_descriptor(x[0], {}); }, {noise(kImage, 9, 0, 1)}}},
       {"mind_masked",
        {[](T x) { return mind_descriptor(x[0], {}, x[1]); },
         {noise(kImage, 9, 0, 1)},
         {regions(kImage, 10, 1)}},
        0,
        1e-3}});
}

void add_comparisons(Cases& cases) {
  const Sample truth = noise(kImage, 1, 0.1, 0.9);
  Sample guess = noise(kImage, 2, 0.05, 0.45);
  for (std::size_t n = 0; n < guess.values.size(); ++n) guess.values[n] += truth.values[n] / 2;
  using Comparison = std::function<Tensor(const Tensor&, const Tensor&, const Tensor& mask)>;
  const auto add_maskable = [&](const std::string& name, const Comparison& loss, double step) {
    cases.push_back({name, {[=](T x) { return loss(x[1], x[0], {}); }, {guess}, {truth}}, 0, step});
    cases.push_back(
        {name + "_masked",
         {[=](T x) { return loss(x[1], x[0], x[2]); }, {guess}, {truth, regions(kImage, 3, 1)}},
         0,
         step});
    const Shape slice{2, kSlice, 3};
    cases.push_back({name + "_of_channels_on_a_slice",
                     {[=](T x) { return loss(x[1], x[0], {}); },
                      {noise(slice, 4, 0.1, 0.9)},
                      {noise(slice, 5, 0.1, 0.9)}},
                     0,
                     step});
  };
  using V = const Tensor&;
  add_maskable("ssd", mean_squared_difference, 1e-2);
  add_maskable(
      "gncc",
      [](const Tensor& t, const Tensor& p, const Tensor& mask) { return gncc(t, p, mask, 1e-5); },
      1e-2);
  add_maskable(
      "lncc",
      [](V t, V p, V mask) {
        return lncc(t, p, {{1, 1, 1, 1, 1}}, mask);
      },
      1e-2);
  add_maskable(
      "lncc_weighted",
      [](V t, V p, V mask) {
        return lncc(t, p, {{1, 2, 3, 2, 1}}, mask);
      },
      1e-2);
  add_maskable(
      "gmi", [](V t, V p, V mask) { return mutual_information_loss(t, p, {.bins = 9}, mask); },
      3e-3);

  const OverlapScore jaccard{OverlapScore::Kind::jaccard, 0.3F};
  const auto by_terms = [](T x) {
    return mean_term_by_term(x[0], 3, [truth = x[1]](V input, int n) {
      return mean_squared_difference(truth, scale(input, static_cast<float>(n + 1)));
    });
  };
  cases.insert(
      cases.end(),
      {{"cross_entropy", {[](T x) { return cross_entropy(x[1], x[0], {0.3F}); }, {guess}, {truth}}},
       {"dice", {[](T x) { return overlap_loss(x[1], x[0], {}); }, {guess}, {truth}}},
       {"squared_dice",
        {[](T x) { return overlap_loss(x[1], x[0], {.squared = true}); }, {guess}, {truth}}},
       {"jaccard_blurred",
        {[=](T x) {
           return overlap_loss(x[1], x[0], jaccard, {0.25, 0.5, 0.25});
         },
         {noise(kField, 4, 0, 1)},
         {regions(kField, 5, 1)}},
        0,
        5e-2},
       {"label_maps",
        {[](T x) {
           return warped_overlap_loss({x[1], x[2], 3}, x[0], {});
         },
         {noise_between_integers(kField, 6, 2)},
         {regions(kImage, 7, 3), regions(kImage, 8, 3)}}},
       {"term_by_term", {by_terms, {guess}, {truth}}}});
}

void add_regularisers(Cases& cases) {
  for (const Extent grid : {kGrid, kSlice, Extent{7, 2, 6}, Extent{3, 7, 6}, Extent{7, 3, 4}}) {
    const Shape shape = kField.with_extent(grid);
    const Sample field = noise(shape, 1);
    const std::string on = "_on_" + to_string(grid);
    cases.insert(
        cases.end(),
        {{"bending" + on, {[](T x) { return bending_energy(x[0]); }, {field}}},
         {"gradient" + on, {[](T x) { return gradient_energy(x[0], Norm::squared); }, {field}}},
         {"gradient_l1" + on,
          {[](T x) { return gradient_energy(x[0], Norm::l1); }, {slopes(shape)}},
          0,
          5e-2},
         {"diffusion" + on, {[](T x) { return diffusion_energy(x[0]); }, {field}}},
         {"divergence" + on, {[](T x) { return divergence_energy(x[0]); }, {field}}},
         {"total_variation" + on, {[](T x) { return total_variation(x[0], 0.3); }, {field}}},
         {"fold" + on,
          {[](T x) { return fold_penalty(x[0], 0.1F); }, {noise(shape, 2, -2, 2)}},
          0,
          1e-3}});
  }
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const Cases cases = [] {
    Cases all;
    for (const auto add : {add_elementwise, add_convolutions, add_norms, add_resampling,
                           add_comparisons, add_regularisers}) {
      add(all);
    }
    return all;
  }();
  return cases;
}

}  // namespace voxwarp::test
