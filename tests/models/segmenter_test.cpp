#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/memory_pool.h"
#include "core/ops/axis_map.h"
#include "core/ops/classes.h"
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
    Network network({.backbone = backbone::Pyramid{{8, 16}, true}, .has_segmenter = true}, data);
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

}  // namespace
}  // namespace voxwarp::test
