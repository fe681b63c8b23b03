// Ops against results that can be worked out by hand, and the inputs that break other tools.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/kernel.h"
#include "core/memory_pool.h"
#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/convolution.h"
#include "core/ops/losses/correlation.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/regularity.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/mind.h"
#include "core/ops/normalization.h"
#include "core/ops/pooling.h"
#include "core/ops/warp.h"
#include "tests/support/gradients.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

constexpr Shape kOddImage{1, {13, 10, 11}, 1};
constexpr Shape kOddField = kOddImage.with_channels(3);

TEST(Convolution, OfASliceEqualsThatOfTheSliceAboveAnEmptyOne) {
  const auto device = open_test_device();
  const Shape slice{1, {9, 7, 1}, 2};
  for (const int window : {2, 3, 7}) {
    const Sample filter = noise({3, Extent::cube(window), 2}, 2);
    const Tensor weights = Tensor::from_host(*device, filter.shape, filter.values);
    std::vector<float> values = noise(slice, 1).values;
    const std::vector<float> found =
        convolve(Tensor::from_host(*device, slice, values), weights).to_host();
    values.resize(2 * values.size());
    const std::vector<float> wanted =
        convolve(Tensor::from_host(*device, slice.with_extent({9, 7, 2}), values), weights)
            .to_host();
    ASSERT_EQ(2 * found.size(), wanted.size());
    for (std::size_t n = 0; n < found.size(); ++n) ASSERT_NEAR(found[n], wanted[n], 1e-4) << window;
  }
}

template <class Formula>
Sample tabulate(const Shape& shape, const Formula& formula) {
  Sample sample{shape};
  for (Index n = 0; n < shape.elements(); ++n) {
    sample.values.push_back(static_cast<float>(formula(Site::of(shape, n))));
  }
  return sample;
}

bool all_finite(const ForwardAndBack& result) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  return std::ranges::all_of(result.output, is_finite) &&
         std::ranges::all_of(result.gradients[0], is_finite);
}

using ImageLoss =
    std::function<Tensor(const Tensor& truth, const Tensor& guess, const Tensor& mask)>;

std::vector<ImageLoss> image_losses() {
  using V = const Tensor&;
  return {[](const Tensor& t, const Tensor& p, const Tensor& mask) { return gncc(t, p, mask); },
          mean_squared_difference,
          [](V t, V p, V mask) {
            return lncc(t, p, {{1, 2, 3, 2, 1}}, mask);
          },
          [](V t, V p, V mask) { return mutual_information_loss(t, p, {}, mask); },
          [](V t, V p, V mask) {
            return mean_squared_difference(mind_descriptor(t, {}, mask),
                                           mind_descriptor(p, {}, mask), mask);
          }};
}

/// A slab of 1 to 4 slices across each axis, with the two axes of its plane.
template <class Check>
void for_each_slab(const Check& check) {
  for (int across = 0; across < 3; ++across) {
    for (int slices = 1; slices <= 4; ++slices) {
      Shape shape = kOddField;
      shape.extent[across] = slices;
      SCOPED_TRACE(to_string(shape));
      check(shape, (across + 1) % 3, (across + 2) % 3, across);
    }
  }
}

class ClosedForm : public testing::Test {
 protected:
  Tensor on(const Sample& sample) { return sample.on(*device); }
  static float first(const Tensor& tensor) { return tensor.to_host()[0]; }

  std::unique_ptr<Device> device = open_test_device();
};

TEST_F(ClosedForm, AZeroFieldIsTheIdentity) {
  const Sample image = noise(kOddImage, 1);
  EXPECT_EQ(warp(on(image), Tensor::zeros(*device, kOddField), Outside::zero).to_host(),
            image.values);
}

TEST_F(ClosedForm, AnImageFadesToZeroOverOneVoxelAndAFieldClamps) {
  const Tensor ones = filled(*device, kOddImage, 1);
  const Tensor shift = on(tabulate(kOddField, [](Site at) { return at.c == 0 ? -1.25 : 0; }));
  const std::vector<float> faded = warp(ones, shift, Outside::zero).to_host();
  EXPECT_EQ(std::vector(faded.begin(), faded.begin() + 3), (std::vector<float>{0, 0.75F, 1}));
  EXPECT_EQ(first(warp(ones, shift, Outside::border)), 1);
}

TEST_F(ClosedForm, AWarpSurvivesAFieldThatIsNotFinite) {
  Sample field = noise(kOddField, 1);
  field.values[0] = NAN;
  field.values[4] = INFINITY;
  field.values[8] = -1e30F;
  const auto warped = [](const Tensors& x) { return warp(x[0], x[1], Outside::zero); };
  const ForwardAndBack result =
      run_forward_and_back({warped, {noise(kOddImage, 2), field}}, *device);
  EXPECT_TRUE(std::isfinite(result.output.back()));
}

TEST_F(ClosedForm, AnUpsampledRampFieldKeepsItsSlope) {
  const Sample ramp = tabulate(kOddField, [](Site at) { return 0.1 * (at.along(at.c) + 0.5); });
  const Shape fine = kOddField.with_extent({26, 30, 22});
  const std::vector<float> result = resize_field(on(ramp), fine.extent).to_host();
  for (int c = 0; c < 3; ++c) {
    for (int at = 2; at < 20; ++at) {
      EXPECT_NEAR(result[fine.offset(0, at, at, at, c)], 0.1 * (at + 0.5), 1e-5);
    }
  }
}

TEST_F(ClosedForm, ALinearVelocityIntegratesToAnExponential) {
  const Sample velocity = tabulate(kOddField, [](Site at) { return at.c == 0 ? -0.2 * at.i : 0; });
  const std::vector<float> field = integrate(on(velocity), 7).to_host();
  EXPECT_NEAR(field[kOddField.offset(0, 10, 4, 4)], 10 * (std::pow(1 - 0.2 / 128, 128) - 1), 1e-4);
}

TEST_F(ClosedForm, SmoothnessOfPolynomialFields) {
  const Tensor linear = on(tabulate(kOddField, [](Site at) { return 0.5 * at.j; }));
  EXPECT_NEAR(first(bending_energy(linear)), 0, 1e-10);
  EXPECT_NEAR(first(gradient_energy(linear, Norm::l1)), 0.5, 1e-6);
  EXPECT_NEAR(first(diffusion_energy(linear)), 0.25 / 3, 1e-6);
  const Tensor saddle = on(tabulate(kOddField, [](Site at) { return 0.25 * at.i * at.k; }));
  EXPECT_NEAR(first(bending_energy(saddle)), 2 * 0.25 * 0.25, 1e-6);
}

TEST_F(ClosedForm, ASlabIsRegularisedInItsPlane) {
  for_each_slab([&](const Shape& shape, int a, int b, int) {
    const Tensor quadratic = on(tabulate(shape, [=](Site at) {
      const double x = at.along(a);
      const double y = at.along(b);
      return 0.5 * x * x + 0.25 * x * y - 0.125 * y * y;
    }));
    EXPECT_NEAR(first(bending_energy(quadratic)), 1 + 2 * 0.0625 + 0.0625, 1e-6);
    const Tensor linear =
        on(tabulate(shape, [=](Site at) { return 0.5 * at.along(a) - at.along(b); }));
    EXPECT_NEAR(first(gradient_energy(linear, Norm::l1)), 1.5, 1e-6);
    EXPECT_NEAR(first(gradient_energy(linear, Norm::squared)), 1.25, 1e-6);
    EXPECT_NEAR(first(diffusion_energy(linear)), 1.25 / 3, 1e-6);
    const Tensor reflection =
        on(tabulate(shape, [=](Site at) { return at.c == a ? -2 * at.along(a) : 0; }));
    EXPECT_FLOAT_EQ(first(measure_field(reflection).folded_percent), 100);
    EXPECT_NEAR(first(fold_penalty(reflection, 0.1F)), 1.1, 1e-5);
  });
}

TEST_F(ClosedForm, ATermAcrossASlabCountsWhereItFits) {
  for_each_slab([&](const Shape& shape, int a, int, int across) {
    const int slices = shape.extent[across];
    const Tensor twist =
        on(tabulate(shape, [=](Site at) { return at.along(a) * at.along(across); }));
    EXPECT_NEAR(first(bending_energy(twist)), 2.0 * std::max(slices - 2, 0) / slices, 1e-6);
    const Tensor shear = on(tabulate(shape, [=](Site at) { return at.along(across); }));
    EXPECT_NEAR(first(gradient_energy(shear, Norm::l1)), slices > 2 ? 1 : 0, 1e-6);
    EXPECT_NEAR(first(diffusion_energy(shear)), slices > 1 ? 1.0 / 3 : 0, 1e-6);
  });
}

TEST_F(ClosedForm, BendingSeesEverySliceOfASlab) {
  for_each_slab([&](const Shape& shape, int a, int, int across) {
    const Tensor outer_slices = on(tabulate(shape, [=](Site at) {
      return at.along(across) % 2 == 0 ? 0.5 * at.along(a) * at.along(a) : 0;
    }));
    const int slices = shape.extent[across];
    EXPECT_NEAR(first(bending_energy(outer_slices)), std::ceil(slices / 2.0) / slices, 1e-6);
  });
}

TEST_F(ClosedForm, NothingMovesOrFadesAlongAnAxisOfSizeOne) {
  for_each_slab([&](const Shape& shape, int, int, int across) {
    if (shape.extent[across] > 1) return;
    const Sample image = noise(shape.with_channels(1), 1);
    const Sample away = tabulate(
        shape, [=](Site at) { return at.c == across ? (at.i + at.j + at.k) % 7 - 2.5 : 0.0; });
    const auto warped = [](const Tensors& x) { return warp(x[1], x[0], Outside::zero); };
    const ForwardAndBack result = run_forward_and_back({warped, {away}, {image}}, *device);
    EXPECT_LT(relative_error(result.output, image.values), 1e-6);
    for (Index voxel = 0; voxel < shape.extent.voxels(); ++voxel) {
      EXPECT_NEAR(result.gradients[0][3 * voxel + across], 0, 1e-6);
    }
    const std::vector<float> blurred =
        filter(filled(*device, shape, 1), gaussian_taps(1, 2)).to_host();
    EXPECT_NEAR(
        blurred[shape.offset(0, shape.extent.i / 2, shape.extent.j / 2, shape.extent.k / 2)], 1,
        1e-6);
  });
}

TEST_F(ClosedForm, ASliceGivesWhatTheMiddleOfAStackOfItsCopiesDoes) {
  const Shape slice{1, {13, 10, 1}, 3};
  const Sample one = noise(slice, 1, 0, 1);
  const Sample stack = tabulate(slice.with_extent({13, 10, 9}),
                                [&](Site at) { return one.values[at.element % slice.elements()]; });
  const std::function<Tensor(const Tensor&)> ops[] = {
      max_pool,
      [](const Tensor& x) {
        return filter(x, {1, 2, 4});
      },
      [](const Tensor& x) { return mind_descriptor(x, {}); },
      [](const Tensor& x) {
        return resize_field(x, {20, 7, x.extent().k});
      }};
  for (const auto& op : ops) {
    const std::vector<float> flat = op(on(one)).to_host();
    const Tensor thick = op(on(stack));
    const std::vector<float> all = thick.to_host();
    EXPECT_LT(relative_error(
                  flat, std::span(all).subspan(thick.extent().k / 2 * flat.size(), flat.size())),
              1e-6);
  }
}

TEST_F(ClosedForm, LnccOfASliceIsThatOfSquareWindows) {
  constexpr int kReach = 2;
  constexpr double kSide = 2 * kReach + 1;
  for_each_slab([&](const Shape& field, int a, int b, int across) {
    if (field.extent[across] > 1) return;
    const Shape shape = field.with_channels(1);
    const Sample truth = noise(shape, 1, 1, 2);
    const Sample guess = noise(shape, 2, 1, 2);
    const Sample correlations = tabulate(shape, [&](Site centre) {
      double t = 0, p = 0, tt = 0, pp = 0, tp = 0;
      for (Index voxel = 0; voxel < shape.elements(); ++voxel) {
        const Site at = Site::of(shape, voxel);
        if (std::abs(at.along(a) - centre.along(a)) > kReach ||
            std::abs(at.along(b) - centre.along(b)) > kReach)
          continue;
        const double x = truth.values[voxel];
        const double y = guess.values[voxel];
        t += x;
        p += y;
        tt += x * x;
        pp += y * y;
        tp += x * y;
      }
      const double count = kSide * kSide;
      return std::pow(tp - t * p / count, 2) / ((tt - t * t / count) * (pp - p * p / count));
    });
    const double total =
        std::accumulate(correlations.values.begin(), correlations.values.end(), 0.0);
    EXPECT_NEAR(first(lncc(on(truth), on(guess), {{1, 1, 1, 1, 1}, 0, 0})),
                -total / static_cast<double>(shape.elements()), 1e-5);
  });
}

TEST_F(ClosedForm, AnImageLossOfChannelsIsTheMeanOfEachOnesLoss) {
  const Shape shape{2, kOddImage.extent, 3};
  const Sample truth = waves(shape, 1, 0.5, 0.5);
  const Sample guess = noise(shape, 2, 0, 1);
  const auto channel = [&](const std::vector<float>& values, int c) {
    return tabulate(shape.with_channels(1), [&](Site at) { return values[3 * at.voxel + c]; });
  };
  for (const ImageLoss& loss : image_losses()) {
    for (const bool masked : {false, true}) {
      const auto run = [&](const Sample& t, const Sample& p) {
        const auto function = [&](const Tensors& x) {
          return loss(x[1], x[0], masked ? x[2] : Tensor());
        };
        return run_forward_and_back({function, {p}, {t, regions(shape.with_channels(1), 3, 1)}},
                                    *device);
      };
      ForwardAndBack mean{{0, 0}, {std::vector<float>(shape.elements())}};
      for (int c = 0; c < 3; ++c) {
        const ForwardAndBack own = run(channel(truth.values, c), channel(guess.values, c));
        for (int n = 0; n < 2; ++n) mean.output[n] += own.output[n] / 3;
        for (std::size_t voxel = 0; voxel < own.gradients[0].size(); ++voxel) {
          mean.gradients[0][3 * voxel + c] = own.gradients[0][voxel] / 3;
        }
      }
      EXPECT_TRUE(agree(run(truth, guess), mean, 1e-5));
    }
  }
}

TEST_F(ClosedForm, AReflectionIsFoldedEverywhereAndAShrinkingNowhere) {
  const Tensor reflection =
      on(tabulate(kOddField, [](Site at) { return at.c == 0 ? -2 * at.i : 0; }));
  EXPECT_FLOAT_EQ(first(measure_field(reflection).folded_percent), 100);
  EXPECT_NEAR(first(fold_penalty(reflection, 0.1F)), 1.1, 1e-5);
  const Tensor shrinking = on(tabulate(kOddField, [](Site at) { return -0.1 * at.along(at.c); }));
  EXPECT_EQ(first(measure_field(shrinking).folded_percent), 0);
  EXPECT_NEAR(first(fold_penalty(shrinking, 1)), 1 - 0.729, 1e-5);
}

TEST_F(ClosedForm, CubesOffsetByHalfTheirSideHaveADiceOfOneHalfInAnyBatch) {
  for (const int batch : {1, 2, 3}) {
    const Shape shape{batch, {21, 13, 12}, 1};
    const auto cube = [&](int from) {
      return on(tabulate(shape, [=](Site at) {
        return at.i >= from && at.i < from + 10 && at.j < 10 && at.k < 10 ? 2 : 0;
      }));
    };
    // Class 1 is in neither map, and is left out.
    const LabelAgreement agreement =
        measure_agreement({cube(2), cube(7), 2}, Tensor::zeros(*device, shape.with_channels(3)));
    for (const float dice : agreement.dice_binary.to_host()) EXPECT_NEAR(dice, 0.5, 1e-6);
    for (const float voxels : agreement.centroid_distance.to_host()) EXPECT_NEAR(voxels, 5, 1e-5);
  }
}

TEST_F(ClosedForm, OverlapFromIndicesEqualsOverlapOfOneHotVolumes) {
  const std::vector<Sample> maps{regions(kOddImage, 1, 4), regions(kOddImage, 2, 4)};
  OverlapScore score;
  const auto direct = [&](const Tensors& x) {
    return warped_overlap_loss({x[1], x[2], 4}, x[0], score);
  };
  const auto by_volumes = [&](const Tensors& x) {
    return overlap_loss(one_hot(x[2], 4), warp(one_hot(x[1], 4), x[0], Outside::zero), score);
  };
  const Sample field = noise(kOddField, 3, -3, 3);
  for (const OverlapScore& each : {OverlapScore{.background_weight = 0.2F}, {.squared = true}}) {
    score = each;
    EXPECT_TRUE(agree(run_forward_and_back({direct, {field}, maps}, *device),
                      run_forward_and_back({by_volumes, {field}, maps}, *device), 1e-5));
  }
}

TEST_F(ClosedForm, SquaredDiceSumsSquares) {
  const Sample truth{{1, {3, 1, 1}, 1}, {1, 0.5, 0}};
  const Sample guess{truth.shape, {0.5, 0.5, 1}};
  const Tensor loss = overlap_loss(truth.on(*device), guess.on(*device), {.squared = true});
  EXPECT_NEAR(loss.to_host()[0], -2 * 0.75 / (1.25 + 1.5), 1e-5);
}

TEST_F(ClosedForm, LnccIsFiniteAndBoundedOnAHalfConstantImage) {
  const Shape shape{1, Extent::cube(32), 1};
  for (const float constant : {0.0F, 1.0F, 1000.0F}) {
    Sample truth = noise(shape, 1, 0, 1);
    Sample guess = noise(shape, 2, 0, 1);
    for (Sample* image : {&truth, &guess}) {
      std::fill_n(image->values.begin(), shape.elements() / 2, constant);
    }
    const auto loss = [](const Tensors& x) { return lncc(x[1], x[0], {}); };
    const ForwardAndBack result = run_forward_and_back({loss, {guess}, {truth}}, *device);
    EXPECT_TRUE(all_finite(result)) << constant;
    EXPECT_GE(result.output[0], -1.0001) << constant;
    EXPECT_LE(result.output[0], 0) << constant;
  }
}

TEST_F(ClosedForm, LnccIgnoresAnOffsetOfAThousand) {
  const auto value_at = [&](double offset) {
    const Tensor everywhere = filled(*device, kOddImage, 1);
    const Tensor truth = on(waves(kOddImage, 1, 1, offset));
    return first(lncc(truth, add(on(noise(kOddImage, 2, -0.25, 0.25)), truth), {}, everywhere));
  };
  EXPECT_LT(value_at(0), -0.5);
  EXPECT_NEAR(value_at(1000), value_at(0), 1e-4);
}

TEST_F(ClosedForm, ValuesOutsideAMaskChangeNoImageLoss) {
  const Sample mask = tabulate(kOddImage, [](Site at) { return at.i < 8 ? 1 : 0; });
  const Sample plain = noise(kOddImage, 1, 0, 1);
  const Sample with_blob =
      tabulate(kOddImage, [&](Site at) { return at.i < 8 ? plain.values[at.element] : 50; });
  const Tensor truth = on(noise(kOddImage, 2, 0, 1));
  for (const ImageLoss& loss : image_losses()) {
    EXPECT_EQ(first(loss(truth, on(with_blob), on(mask))), first(loss(truth, on(plain), on(mask))));
  }
}

TEST_F(ClosedForm, MutualInformationOfConstantImagesIsFinite) {
  for (const int bins : {23, 4}) {
    const auto loss = [=](const Tensors& x) { return mutual_information_loss(x[1], x[0], {bins}); };
    EXPECT_TRUE(all_finite(run_forward_and_back(
        {loss, {noise(kOddImage, 1, 1, 1)}, {noise(kOddImage, 1, 0, 0)}}, *device)));
  }
}

TEST_F(ClosedForm, MutualInformationDoesNotDependOnTheUnits) {
  const auto value_in = [&](float low, float high) {
    const double half = (high - low) / 2.0;
    return first(mutual_information_loss(on(waves(kOddImage, 1, half, low + half)),
                                         on(waves(kOddImage, 2, half, low + half)),
                                         {.low = low, .high = high}));
  };
  EXPECT_LT(value_in(0, 1), -0.01);
  EXPECT_NEAR(value_in(-1000, 3000), value_in(0, 1), 1e-5);
}

TEST_F(ClosedForm, MutualInformationKeepsNoBufferOfVoxelsByBins) {
  const Shape shape{1, Extent::cube(64), 1};
  const auto peak_with = [&](int bins) {
    device->memory().reset_peaks();
    const auto loss = [=](const Tensors& x) { return mutual_information_loss(x[1], x[0], {bins}); };
    run_forward_and_back({loss, {noise(shape, 1, 0, 1)}, {noise(shape, 2, 0, 1)}}, *device);
    return static_cast<double>(device->memory().use().peak_in_use);
  };
  EXPECT_LT(peak_with(64), 1.25 * peak_with(16));
}

TEST_F(ClosedForm, MindIgnoresAnInvertedContrast) {
  const Tensor image = on(waves(kOddImage, 1, 0.5, 0.5));
  const Tensor inverted = combine(filled(*device, kOddImage, 1), 1, image, -1);
  EXPECT_LT(
      relative_error(mind_descriptor(inverted, {}).to_host(), mind_descriptor(image, {}).to_host()),
      1e-4);
}

TEST_F(ClosedForm, RunningStatisticsAreRightAfterOneBatchAndIgnoreOneThatIsNotFinite) {
  const Shape one = Shape::vector(1);
  const Normalization norm{filled(*device, one, 1), Tensor::zeros(*device, one)};
  const RunningStatistics running{Tensor::zeros(*device, one), filled(*device, one, 1),
                                  Tensor::zeros(*device, one)};
  Sample x = tabulate(kOddImage, [](Site at) { return at.j % 2 == 0 ? 1003 : 997; });
  batch_norm(on(x), norm, running, nullptr);
  x.values[5] = NAN;
  batch_norm(on(x), norm, running, nullptr);
  EXPECT_NEAR(first(running.mean), 1000, 1e-3);
  EXPECT_NEAR(first(running.variance), 9, 1e-2);
}

}  // namespace
}  // namespace voxwarp::test
