#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/memory_pool.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/classes.h"
#include "core/ops/warp.h"
#include "core/tape.h"
#include "models/objective.h"
#include "models/segmenter.h"
#include "tests/support/numbers.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

TEST(Segmenter, TheLikeliestClassHasTheHighestScoreAboveZero) {
  const auto device = open_test_device();
  const Sample scores{{1, {4, 1, 1}, 3}, {-1, -2, -3, 0.5, 2, 1, 3, 3, 1, -1, 0, 0.1F}};
  EXPECT_EQ(likeliest_class(scores.on(*device)).to_host(), (std::vector<float>{0, 2, 1, 3}));
}

TEST(Segmenter, ClassesOnAFinerGridAreThoseOfResizedScores) {
  const auto device = open_test_device();
  // More voxels than go through the convolution at once.
  const LinearScores scores{waves({2, {23, 19, 21}, 5}, 1, 1).on(*device),
                            noise({7, {}, 5}, 2).on(*device),
                            noise(Shape::vector(7), 3, -0.3, 0).on(*device)};
  const Tensor whole = add_bias(convolve(scores.features, scores.weights), scores.bias);
  for (const Extent extent : {Extent{23, 19, 21}, Extent{37, 41, 29}}) {
    const std::vector<float> wanted = likeliest_class(resize(whole, extent)).to_host();
    const std::vector<float> got = likeliest_class(scores, extent).to_host();
    ASSERT_EQ(got.size(), wanted.size());
    double differing = 0;
    for (std::size_t n = 0; n < got.size(); ++n) differing += got[n] != wanted[n] ? 1 : 0;
    // A sliver of a class that wins at no voxel is missed.
    EXPECT_LT(differing / static_cast<double>(got.size()), 0.005);
    EXPECT_GT(std::set(got.begin(), got.end()).size(), 3);
  }
}

TEST(Segmenter, TheLatticeTakesWholeVoxels) {
  const auto device = open_test_device();
  const Sample row{{1, {7, 1, 1}, 1}, {10, 11, 12, 13, 14, 15, 16}};
  EXPECT_EQ(on_lattice(row.on(*device), {7, 1, 1}, {3, 1, 1}).to_host(),
            (std::vector<float>{11, 13, 15}));
  for (const int classes : {1, 98, 1000}) {
    const Extent lattice = lattice_of({160, 192, 9}, classes);
    EXPECT_LE(lattice.voxels() * classes, 3'000'000);
    EXPECT_GT(lattice.voxels(), 2000);
  }
}

TEST(Segmenter, AStepsPeakMemoryHardlyGrowsWithTheClasses) {
  const auto peak_with = [](int classes) {
    constexpr Shape kShape{1, {61, 50, 47}, 1};
    const DataSetup data{kShape.extent, kShape.extent, {classes, true}};
    const auto device = open_test_device();
    Network network({.backbone = backbone::Pyramid{{8, 16}, true}, .segmenter = SegmenterOptions{}},
                    data);
    network.parameters().allocate(*device, 0);
    const ScanBatch scans{noise(kShape, 1).on(*device), regions(kShape, 2, classes).on(*device),
                          Sample{Shape::per_sample(1), {1}}.on(*device)};
    const Objective objective(
        {.label = {loss::Dice{}}, .segmentation = {loss::SegmentationSampled{}}}, data);
    Tape tape;
    const Tensor loss =
        objective
            .evaluate({scans, scans},
                      network.forward({scans, scans}, {.training = true, .segments = true}))
            .total;
    tape.backward(loss, Sample{loss.shape(), {1}}.on(*device));
    return static_cast<double>(device->memory().use().peak_in_use);
  };
  // One volume of 500 classes for each of the two images would alone be 573 MB.
  EXPECT_LT(peak_with(500) - peak_with(4), 100e6);
}

/// A segmenter with a DetailNet on an odd grid, and features for it to read.
class Detailed : public testing::Test {
 protected:
  static constexpr Extent kGrid{15, 13, 9};
  static constexpr Extent kZoom{2, 4, 1};

  Detailed() { parameters.allocate(*device, 3); }

  /// The weights start with no correction and no map of places.
  void shake() const {
    parameters.weights().copy_from(
        add(parameters.weights().detached(),
            noise(parameters.weights().shape(), 9, -0.3, 0.3).on(*device)));
  }
  Tensor corner(Extent at) const {
    return Sample{Shape::per_sample(1, 3),
                  {static_cast<float>(at.i), static_cast<float>(at.j), static_cast<float>(at.k)}}
        .on(*device);
  }
  /// Copies voxels.
  Tensor cut(const Tensor& volume, Extent first, Extent extent) const {
    return warp(volume, resize(corner(first), extent), Outside::zero);
  }

  std::unique_ptr<Device> device = open_test_device();
  Parameters parameters;
  const Segmenter segmenter{Scope(parameters),
                            {.detail = {{kZoom, {5, 4, 6}, {4, 6}}}},
                            {3, 5},
                            {kGrid, kGrid, {4, true}}};
  const std::vector<Tensor> levels{waves({1, kGrid, 3}, 1, 8).on(*device),
                                   waves({1, kGrid.halved(), 5}, 2, 8).on(*device)};
  const Tensor scan = noise({1, {30, 52, 9}, 1}, 4, 0, 1).on(*device);
};

TEST_F(Detailed, APatchIsLabelledAsThatPartOfTheWholeScanIs) {
  shake();
  const Tensor context = segmenter.context(levels);
  const Tensor whole = segmenter.classes(context, scan, corner({0, 0, 0}));
  const Tensor part =
      segmenter.classes(context, cut(scan, {4, 12, 0}, {26, 36, 9}), corner({2, 3, 0}));
  const std::vector<float> wanted = cut(whole, {12, 20, 0}, {18, 20, 9}).to_host();
  EXPECT_EQ(cut(part, {8, 8, 0}, {18, 20, 9}).to_host(), wanted);
  EXPECT_GT(std::set(wanted.begin(), wanted.end()).size(), 1);
  EXPECT_NE(whole.to_host(), segmenter.classes(context, scan.extent()).to_host());
}

TEST_F(Detailed, TrainingSeesWhatPredictionDoes) {
  shake();
  const Tensor patch = cut(scan, {6, 8, 1}, {10, 16, 6});
  const Tensor probabilities = segmenter.probabilities(levels, patch, corner({3, 2, 1}));
  const std::vector<float> shares = probabilities.to_host();
  const std::vector<float> classes =
      on_lattice(segmenter.classes(segmenter.context(levels), patch, corner({3, 2, 1})),
                 patch.extent(), probabilities.extent())
          .to_host();
  for (std::size_t voxel = 0; voxel < classes.size(); ++voxel) {
    std::vector<float> all{1};
    for (std::size_t c = 0; c < 4; ++c) {
      all.push_back(shares[4 * voxel + c]);
      all[0] -= all.back();
    }
    ASSERT_NEAR(all.at(static_cast<std::size_t>(classes[voxel])), std::ranges::max(all), 1e-4);
  }
}

TEST_F(Detailed, PatchesTeachTheDetailNetAlone) {
  shake();
  Tape tape;
  const Tensor probabilities =
      segmenter.probabilities(levels, cut(scan, {6, 8, 1}, {10, 16, 6}), corner({3, 2, 1}));
  tape.backward(probabilities, noise(probabilities.shape(), 5).on(*device));
  for (const auto& [name, array] : parameters.save_like_weights(parameters.gradients()))
    EXPECT_EQ(dot(array.values, array.values) > 0, name.starts_with("detail.")) << name;
}

TEST(Segmenter, AClassThatAScanLeavesUndrawnIsNeitherRightNorWrong) {
  const auto device = open_test_device();
  constexpr Shape kShape{1, {7, 5, 6}, 1};
  const auto gradient_with = [&](const Tensor& drawn) {
    ScanBatch scans{noise(kShape, 1).on(*device), regions(kShape, 2, 1).on(*device),
                    Sample{Shape::per_sample(1), {1}}.on(*device)};
    scans.drawn = drawn;
    const Objective objective({.segmentation = {loss::SegmentationSampled{}}},
                              {kShape.extent, kShape.extent, {2, true}});
    Tape tape;
    const Tensor shares = with_gradient(noise({2, kShape.extent, 2}, 3, 0.1, 0.4).on(*device));
    const Tensor loss = objective.evaluate({scans, scans}, {.sampled_segmentation = shares}).total;
    tape.backward(loss, Sample{loss.shape(), {1}}.on(*device));
    return shares.gradient_slot()->take().to_host();
  };
  const std::vector<float> as_absent = gradient_with({});
  const std::vector<float> as_undrawn =
      gradient_with(Sample{Shape::per_sample(1, 2), {1, 0}}.on(*device));
  for (std::size_t n = 0; n < as_absent.size(); n += 2) {
    ASSERT_FLOAT_EQ(as_undrawn[n], as_absent[n]);
    ASSERT_GT(as_absent[n + 1], 0);
    ASSERT_EQ(as_undrawn[n + 1], 0);
  }
}

}  // namespace
}  // namespace voxwarp::test
