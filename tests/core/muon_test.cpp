#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "core/optim/optimizer.h"
#include "core/random.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

using Floats = std::vector<float>;

constexpr int kFloats = 9000;

/// Entry `at` of row `row` in the orthonormal cosine basis of this size.
double cosine(int size, int row, int at) {
  return std::sqrt((row == 0 ? 1.0 : 2.0) / size) *
         std::cos(std::numbers::pi * row * (at + 0.5) / size);
}

void write_with_singular_values(const WeightMatrix& matrix, const std::vector<double>& values,
                                Floats& flat) {
  for (int row = 0; row < matrix.rows; ++row) {
    for (int column = 0; column < matrix.columns; ++column) {
      double sum = 0;
      for (int n = 0; n < matrix.rows; ++n)
        sum += cosine(matrix.rows, n, row) * values[n] * cosine(matrix.columns, n, column);
      flat[matrix.offset + Index{row} * matrix.columns + column] = static_cast<float>(sum);
    }
  }
}

/// The contract of Orthogonaliser::apply, for one matrix's singular values.
std::vector<double> evened(std::vector<double> values, double scale) {
  double fourth_powers = 0;
  for (const double value : values) fourth_powers += std::pow(value, 4);
  for (double& value : values) {
    value /= std::pow(fourth_powers, 0.25);
    for (int step = 0; step < 4; ++step)
      value = 3.4445 * value - 4.775 * std::pow(value, 3) + 2.0315 * std::pow(value, 5);
    EXPECT_TRUE(value == 0 || (value > 0.68 && value < 1.21)) << value;
    value *= scale;
  }
  return values;
}

Floats random_floats(int seed) {
  RandomStream random({.sample = seed});
  Floats values(kFloats);
  for (float& value : values) value = static_cast<float>(random.uniform(-1, 1));
  return values;
}

TEST(Orthogonaliser, MapsKnownSingularValuesAndLeavesTheRestAlone) {
  const std::unique_ptr<Device> device = open_test_device();
  const std::vector<WeightMatrix> matrices{{64, 9, 27}, {320, 37, 131}, {5200, 17, 17}};
  const Orthogonaliser orthogonaliser(*device, matrices);
  for (const double magnitude : {1e-12, 1.0, 1e6}) {
    Floats given = random_floats(0);
    Floats wanted(kFloats, 7);
    for (const WeightMatrix& matrix : matrices) {
      std::vector<double> values(matrix.rows);
      for (int n = 1; n < matrix.rows; ++n) values[n] = magnitude * std::pow(0.02, n % 7 / 6.0);
      write_with_singular_values(matrix, values, given);
      write_with_singular_values(matrix, evened(values, 0.5 * std::sqrt(matrix.columns)), wanted);
    }
    const Tensor result = Tensor::from_host(*device, Shape::vector(kFloats), Floats(kFloats, 7));
    orthogonaliser.apply(Tensor::from_host(*device, result.shape(), given), 0.5F, result);
    const Floats found = result.to_host();
    for (int e = 0; e < kFloats; ++e)
      ASSERT_NEAR(found[e], wanted[e], 2e-3) << magnitude << " " << e;
  }
}

class MuonSteps : public testing::Test {
 protected:
  /// The weights after a step for each gradient.
  Floats after(const UpdateRule& rule, const std::vector<Floats>& steps) {
    const Tensor weights = Tensor::from_host(*device, Shape::vector(kFloats), start);
    const Tensor gradients = weights.like();
    const WeightMatrix head{1024, 3, 216};
    const WeightMatrix tall{2048, 40, 8};
    Optimizer optimizer({rule}, weights, gradients, {hidden, head, tall});
    for (const Floats& gradient : steps) {
      gradients.upload<float>(gradient);
      optimizer.step(0);
    }
    return weights.to_host();
  }

  std::unique_ptr<Device> device = open_test_device();
  const Floats start = random_floats(1);
  const WeightMatrix hidden{0, 16, 54};
  const int hidden_end = hidden.rows * hidden.columns;
  const AdamW adam{{.learning_rate = 0.1}, 0.25};
};

TEST_F(MuonSteps, AreAdamWsOutsideTheHiddenLayers) {
  const Floats found = after(Muon{adam}, {random_floats(2), random_floats(3)});
  const Floats wanted = after(adam, {random_floats(2), random_floats(3)});
  for (int e = hidden_end; e < kFloats; ++e) ASSERT_NEAR(found[e], wanted[e], 1e-6) << e;
}

TEST_F(MuonSteps, GoDownhillByAFifthOfTheRate) {
  const Floats gradient = random_floats(2);
  const Floats found = after(Muon{adam}, {gradient});
  double squares = 0;
  double slope = 0;
  for (int e = 0; e < hidden_end; ++e) {
    const double change = found[e] - start[e] * (1 - adam.learning_rate * adam.weight_decay);
    squares += change * change;
    slope += change * gradient[e];
  }
  EXPECT_LT(slope, 0);
  const double size = std::sqrt(squares / hidden_end) / (0.2 * adam.learning_rate);
  EXPECT_GT(size, 0.68);
  EXPECT_LT(size, 1.21);
}

TEST_F(MuonSteps, OnlyDecayALayerWithoutAGradient) {
  const Floats found = after(Muon{adam}, {Floats(kFloats)});
  for (int e = 0; e < hidden_end; ++e) ASSERT_NEAR(found[e], 0.975 * start[e], 1e-6) << e;
}

TEST_F(MuonSteps, PassOverAGradientThatIsNotFinite) {
  EXPECT_EQ(after(Muon{adam}, {random_floats(2), Floats(kFloats, NAN), random_floats(3)}),
            after(Muon{adam}, {random_floats(2), random_floats(3)}));
}

}  // namespace
}  // namespace voxwarp::test
