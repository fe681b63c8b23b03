// Each tuned kernel against its functor, on sizes either side of every block and vector width.
#include <gtest/gtest.h>

#include <cmath>

#include "core/cpu/cpu_device.h"
#include "core/launch.h"
#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/correlation.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "core/optim/optimizer_kernel.h"
#include "tests/cpu/instruction_sets.h"
#include "tests/support/gradients.h"

namespace voxwarp::test {
namespace {

using T = const Tensors&;

constexpr Extent kGrids[] = {{37, 13, 11}, {5, 6, 7}, {2, 2, 2}, {1, 3, 4}, {18, 1, 2}};

/// The pool is first filled with NaN, which shows up any use of what lies around a tensor.
ForwardAndBack run(const Differentiable& subject, const CpuOptions& options) {
  const auto device = open_cpu(options);
  filled(*device, Shape::vector(1 << 20), NAN);
  return run_forward_and_back(subject, *device);
}

void expect_like_the_functors(const Differentiable& subject, double tolerance = 1e-5) {
  SCOPED_TRACE(to_string(subject.inputs[0].shape));
  const ForwardAndBack plain = run(subject, {1, CpuKernels::plain});
  for_each_instruction_set([&] {
    const ForwardAndBack tuned = run(subject, {1});
    EXPECT_TRUE(agree(tuned, plain, tolerance));
    EXPECT_TRUE(agree(run(subject, {3}), tuned, 0)) << "with three threads";
  });
}

/// Whole numbers from 0 to `highest`.
Sample indices(const Shape& shape, int seed, int highest) {
  Sample sample = noise(shape, seed, 0, highest + 1);
  for (float& value : sample.values) value = std::floor(value);
  return sample;
}

TEST(TunedKernels, NormsAndBias) {
  for (const int channels : {1, 3, 8, 20, 37, 64}) {
    const Shape shape{2, channels < 10 ? kGrids[0] : kGrids[1], channels};
    const Sample x = noise(shape, 1, 2, 4);
    const Sample weight = noise(Shape::vector(channels), 2);
    const Sample bias = noise(Shape::vector(channels), 3);
    const auto norm = [](T in) {
      const Tensor residual = in.size() > 3 ? in[3] : Tensor();
      return instance_norm(in[0], {in[1], in[2], 1e-5F, residual, Rectifier::leaky(0.2F)});
    };
    expect_like_the_functors({norm, {x, weight, bias}});
    expect_like_the_functors({norm, {x, weight, bias, noise(shape, 4)}});
    expect_like_the_functors(
        {[](T in) { return add_bias(in[0], in[1], Rectifier::relu()); }, {noise(shape, 5), bias}});
  }
}

TEST(TunedKernels, SumOfSquares) {
  for (const int count : {1, 127, 513, 40001}) {
    const Sample values = noise(Shape::vector(count), 1);
    const double wanted = dot(values.values, values.values);
    const auto sum_with = [&](int threads) {
      const auto device = open_cpu({threads});
      filled(*device, Shape::vector(1 << 20), NAN);
      const Tensor x = values.on(*device);
      // As in the optimiser, the domain reaches past the values.
      const Shape domain{1, {256, 16, count / 4096 + 1}, 1};
      return *reduce(*device, domain, kernels::SumSquares{x.data(), count}).data<double>();
    };
    for_each_instruction_set([&] {
      EXPECT_NEAR(sum_with(1), wanted, 1e-12 * wanted) << count;
      EXPECT_EQ(sum_with(3), sum_with(1)) << count;
    });
  }
}

TEST(TunedKernels, JoiningAndPooling) {
  for (const int channels : {1, 4, 8, 19, 32}) {
    const Sample x = noise({2, {21, 6, 5}, channels}, 1);
    expect_like_the_functors({[](T in) { return join_channels(in[0], in[1]); },
                              {x, noise(x.shape.with_channels(16), 2)}},
                             0);
    // Few distinct values, so that many blocks have a tie.
    expect_like_the_functors({[](T in) { return max_pool(in[0]); }, {indices(x.shape, 3, 5)}}, 0);
  }
}

TEST(TunedKernels, ResizingAndFiltering) {
  for (const int channels : {1, 2, 3, 8, 70}) {
    const Sample x = noise({2, channels < 8 ? kGrids[0] : kGrids[1], channels}, 1);
    for (const Extent to : {Extent{50, 19, 14}, Extent{3, 4, 1}}) {
      expect_like_the_functors({[=](T in) { return resize(in[0], to); }, {x}});
    }
    expect_like_the_functors({[](T in) { return resize_nearest(in[0], {10, 12, 13}); }, {x}});
    expect_like_the_functors({[](T in) { return filter(in[0], gaussian_taps(3, 9)); }, {x}});
  }
}

TEST(TunedKernels, Warp) {
  for (const Outside outside : {Outside::zero, Outside::border}) {
    const auto function = [=](T in) { return warp(in[0], in[1], outside); };
    for (const int channels : {1, 2, 3, 4, 6, 8, 32}) {
      expect_like_the_functors(
          {function, {noise({2, {17, 9, 12}, channels}, 1), noise({2, {19, 8, 11}, 3}, 2, -4, 4)}});
    }
    for (const Extent grid : kGrids) {
      expect_like_the_functors({function, {noise({1, grid, 3}, 3), noise({1, grid, 3}, 4, -2, 2)}});
      expect_like_the_functors({function, {noise({1, grid, 1}, 5), indices({1, grid, 3}, 6, 1)}});
    }
    // A slice of more than one strip.
    for (const int channels : {1, 3})
      expect_like_the_functors(
          {function,
           {noise({2, {140, 121, 1}, channels}, 9), noise({2, {151, 113, 1}, 3}, 10, -3, 3)}});
    Sample wild = noise({1, kGrids[1], 3}, 7);
    for (int n = 0; n < 90; ++n)
      wild.values[7 * n] = n % 3 == 0 ? NAN : n % 2 == 0 ? INFINITY : -3e9F;
    expect_like_the_functors({function, {noise({1, kGrids[1], 4}, 8), wild}});
  }
}

TEST(TunedKernels, LabelMaps) {
  constexpr int kClasses = 5;
  for (const Extent grid : {Extent{70, 33, 3}, kGrids[1], kGrids[2]}) {
    const Sample field = noise({2, grid, 3}, 1, -2, 2);
    // One index is too high, and counts as background.
    const std::vector<Sample> maps{indices({2, {grid.i + 1, grid.j, 4}, 1}, 2, kClasses + 1),
                                   indices({2, grid, 1}, 3, kClasses + 1)};
    expect_like_the_functors({[](T in) {
                                const LabelMaps both{in[1], in[2], kClasses};
                                return add(warped_overlap_loss(both, in[0], {}),
                                           warped_overlap_loss(both, in[0], {.squared = true}));
                              },
                              {field},
                              maps});
    for (const auto figure :
         {&LabelAgreement::dice_binary, &LabelAgreement::dice_float,
          &LabelAgreement::centroid_distance, &LabelAgreement::foreground_prediction}) {
      expect_like_the_functors({[=](T in) {
                                  return measure_agreement({in[1], in[2], kClasses}, in[0]).*figure;
                                },
                                {field},
                                maps});
    }
  }
}

TEST(TunedKernels, Segmentation) {
  for (const int classes : {1, 2, 3, 4, 9}) {
    const Shape shape{2, kGrids[0], classes};
    expect_like_the_functors(
        {[](T in) { return foreground_softmax(in[0]); }, {noise(shape, 1, -100, 100)}});
    const auto dice = [=](T in) {
      return overlap_loss(one_hot(in[1], classes), foreground_softmax(in[0]), {},
                          gaussian_taps(1, 3));
    };
    expect_like_the_functors(
        {dice, {noise(shape, 2, -3, 3)}, {indices(shape.with_channels(1), 3, classes)}});
  }
}

TEST(TunedKernels, ImageLosses) {
  for (const Extent grid : kGrids) {
    const Shape shape{2, grid, 1};
    for (const bool masked : {false, true}) {
      const auto mask_of = [=](T in) { return masked ? in[2] : Tensor(); };
      const std::vector<Sample> constants{noise(shape, 2, 0, 1), indices(shape, 3, 1)};
      const Sample image = noise(shape, 1, -0.1, 1.1);
      expect_like_the_functors(
          {[=](T in) { return lncc(in[1], in[0], {gaussian_taps(2, 3)}, mask_of(in)); },
           {image},
           constants},
          1e-4);
      for (const MutualInformationOptions options :
           {MutualInformationOptions{}, {5, 2.0F}, {40, 2.5F}}) {
        expect_like_the_functors(
            {[=](T in) { return mutual_information_loss(in[1], in[0], options, mask_of(in)); },
             {image},
             constants},
            1e-4);
      }
    }
  }
}

TEST(TunedKernels, Stencils) {
  const std::function<Tensor(T)> functions[] = {
      [](T in) { return bending_energy(in[0]); }, [](T in) { return diffusion_energy(in[0]); },
      [](T in) { return gradient_energy(in[0], Norm::l1); },
      [](T in) { return gradient_energy(in[0], Norm::squared); },
      [](T in) { return measure_field(in[0]).folded_percent; }};
  for (const auto& function : functions) {
    for (const Extent grid : kGrids)
      expect_like_the_functors({function, {noise({2, grid, 3}, 1, -2, 2)}});
    for (int thin = 1; thin <= 4; ++thin) {
      for (const Extent grid : {Extent{thin, 9, 7}, Extent{19, thin, 7}, Extent{19, 9, thin}})
        expect_like_the_functors({function, {noise({2, grid, 3}, 1, -2, 2)}});
    }
  }
}

}  // namespace
}  // namespace voxwarp::test
