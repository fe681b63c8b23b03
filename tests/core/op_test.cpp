// What every op with a gradient must do, on the device under test.
#include <gtest/gtest.h>

#include <algorithm>

#include "core/ops/arithmetic.h"
#include "tests/core/op_cases.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

/// Between two ways of summing in float32.
constexpr double kFloat32Error = 2e-5;

void for_each_op(const std::function<void(const OpCase&)>& check) {
  for (const OpCase& op : op_cases()) {
    SCOPED_TRACE(op.name);
    check(op);
  }
}

Differentiable with_activations_as(const OpCase& op, DType dtype) {
  Differentiable subject = op.subject;
  subject.function = [op, dtype](Tensors tensors) {
    for (int n = 0; n < op.activations; ++n) tensors[n] = cast(tensors[n], dtype);
    return op.subject.function(tensors);
  };
  return subject;
}

void expect_close_to_float32(Precision precision, double tolerance) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device(precision);
  const bool on_cpu = device->kind() == DeviceKind::cpu;
  for_each_op([&](const OpCase& op) {
    // The CPU trains in float32, and has no other convolution.
    if (op.activations == 0 || (on_cpu && op.name.starts_with("convolve"))) return;
    const Differentiable rounded = with_activations_as(op, activation_type(precision));
    EXPECT_TRUE(agree(run_forward_and_back(rounded, *device),
                      run_forward_and_back(op.subject, *plain), tolerance));
  });
}

TEST(EveryOp, MatchesFiniteDifferences) {
  const auto device = open_test_device();
  for_each_op([&](const OpCase& op) {
    EXPECT_TRUE(matches_finite_differences(op.subject, *device, op.step));
  });
}

TEST(EveryOp, MatchesThePlainKernels) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device();
  for_each_op([&](const OpCase& op) {
    EXPECT_TRUE(agree(run_forward_and_back(op.subject, *device),
                      run_forward_and_back(op.subject, *plain), kFloat32Error));
  });
}

TEST(EveryOp, GivesTheSameBitsTwice) {
  const auto device = open_test_device();
  for_each_op([&](const OpCase& op) {
    EXPECT_TRUE(agree(run_forward_and_back(op.subject, *device),
                      run_forward_and_back(op.subject, *device), 0));
  });
}

// Each bound is eight times the format's rounding error: 2^-11, 2^-11 and 2^-8.
TEST(EveryOp, StaysCloseInTf32) {
  const auto device = open_test_device(Precision::tf32);
  if (device->kind() == DeviceKind::cpu) GTEST_SKIP() << "only a GPU has TF32";
  const auto plain = open_plain_cpu();
  double largest_error = 0;
  for_each_op([&](const OpCase& op) {
    const ForwardAndBack got = run_forward_and_back(op.subject, *device);
    const ForwardAndBack wanted = run_forward_and_back(op.subject, *plain);
    // Only convolutions round.
    EXPECT_TRUE(agree(got, wanted, op.name.starts_with("convolve") ? 0x1p-8 : kFloat32Error));
    largest_error = std::max(largest_error, relative_error(got.output, wanted.output));
  });
  // cuDNN may keep to float32 for a narrow convolution, but not for all of them.
  EXPECT_GT(largest_error, 5 * kFloat32Error) << "nothing was rounded to TF32";
}
TEST(EveryOp, StaysCloseInFloat16) { expect_close_to_float32(Precision::mixed_float16, 0x1p-8); }
TEST(EveryOp, StaysCloseInBFloat16) { expect_close_to_float32(Precision::mixed_bfloat16, 0x1p-5); }

TEST(FiniteDifferences, CatchAGradientThatIsTwoPercentOff) {
  const auto device = open_test_device();
  const auto flawed = [](const Tensors& x) { return combine(x[0], 1, x[0].detached(), 0.02F); };
  EXPECT_FALSE(matches_finite_differences({flawed, {noise({1, {5, 4, 3}, 2}, 1)}}, *device));
}

}  // namespace
}  // namespace voxwarp::test
