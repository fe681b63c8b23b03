#include <gtest/gtest.h>

#include <vector>

#include "core/cpu/convolution/method.h"
#include "core/cpu/cpu_device.h"
#include "core/random.h"
#include "tests/cpu/convolution_check.h"
#include "tests/cpu/instruction_sets.h"

namespace voxwarp::test {
namespace {

using cpu::ConvolutionMethod;

void check(ConvolutionMethod method, const std::vector<ConvolutionProblem>& problems) {
  const auto device = open_cpu({.threads = 3});
  const auto convolver = cpu::make_convolver(method);
  for_each_instruction_set([&] {
    for (const auto& problem : problems) expect_matches_definition(*device, *convolver, problem);
  });
}

/// With any padding, and channels on both sides of every vector width.
std::vector<ConvolutionProblem> random_problems(int count, int window, int stride, int channels) {
  RandomStream random({.sample = window, .purpose = "problems"});
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random.below(most)); };
  std::vector<ConvolutionProblem> problems;
  for (int trial = 0; trial < count; ++trial) {
    ConvolutionProblem problem = same_padded(up_to(2), {up_to(13), up_to(7), up_to(6)},
                                             up_to(channels), up_to(channels), window, stride);
    for (int axis = 0; axis < 3; ++axis) {
      // Some tap must reach the input, or the exact result is zero and no error is relative.
      problem.pad_before[axis] = std::min(up_to(window), problem.input.extent[axis]) - 1;
    }
    problems.push_back(problem);
  }
  return problems;
}

TEST(ConvolutionMethods, WinogradMatchesTheDefinition) {
  for (const auto method : {ConvolutionMethod::winograd2, ConvolutionMethod::winograd4}) {
    check(method, random_problems(20, 3, 1, 20));
    check(method, {same_padded(2, {17, 14, 13}, 4, 3, 3), same_padded(1, {9, 5, 6}, 48, 80, 3),
                   same_padded(1, {1, 1, 1}, 1, 1, 3), same_padded(1, {101, 3, 5}, 40, 12, 3),
                   same_padded(2, {103, 5, 2}, 33, 3, 3)});
  }
}

TEST(ConvolutionMethods, FourierMatchesTheDefinition) {
  for (const int window : {4, 5, 7}) {
    check(ConvolutionMethod::fourier, random_problems(2, window, 1, 9));
  }
  check(ConvolutionMethod::fourier,
        {same_padded(1, {27, 24, 25}, 1, 2, 7), same_padded(40, {11, 2, 1}, 2, 16, 7),
         same_padded(1, {3, 12, 2}, 16, 3, 7)});
}

TEST(ConvolutionMethods, DirectMatchesTheDefinition) {
  for (const int window : {1, 2, 3, 5}) {
    for (const int stride : {1, 2}) {
      check(ConvolutionMethod::direct, random_problems(6, window, stride, 18));
    }
  }
  check(ConvolutionMethod::direct,
        {same_padded(2, {101, 6, 5}, 1, 16, 3, 2), same_padded(1, {50, 45, 3}, 24, 5, 3, 2),
         same_padded(2, {30, 22, 2}, 8, 2, 1)});
}

TEST(ConvolutionMethods, TheShapeDecides) {
  const auto method = [](Extent extent, int in, int out, int window, int stride = 1) {
    const auto alone = cpu::choose_method(same_padded(1, extent, in, out, window, stride));
    EXPECT_EQ(cpu::choose_method(same_padded(64, extent, in, out, window, stride)), alone);
    return alone;
  };
  EXPECT_EQ(method({48, 64, 48}, 16, 16, 7), ConvolutionMethod::fourier);
  EXPECT_EQ(method({48, 64, 48}, 2, 4, 7), ConvolutionMethod::fourier);
  EXPECT_EQ(method({48, 64, 48}, 16, 3, 3), ConvolutionMethod::winograd4);
  EXPECT_EQ(method({6, 8, 6}, 128, 64, 3), ConvolutionMethod::winograd2);
  EXPECT_EQ(method({48, 64, 48}, 16, 32, 3, 2), ConvolutionMethod::direct);
  EXPECT_EQ(method({2, 2, 2}, 16, 16, 7), ConvolutionMethod::direct);
  EXPECT_EQ(method({24, 32, 24}, 32, 16, 1), ConvolutionMethod::direct);
}

}  // namespace
}  // namespace voxwarp::test
