#include "core/optim/optimizer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "core/optim/update_rules.h"
#include "tests/support/messages.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

using Floats = std::vector<float>;

class Optimizing : public testing::Test {
 protected:
  Optimizer start(const OptimizerOptions& options) {
    weights.upload<float>(Floats{1, -2});
    return {options, weights, gradients};
  }
  Floats step(Optimizer& optimizer, const Floats& gradient) {
    gradients.upload<float>(gradient);
    optimizer.step(steps++);
    return weights.to_host();
  }

  std::unique_ptr<Device> device = open_test_device();
  Tensor weights = Tensor::zeros(*device, Shape::vector(2));
  Tensor gradients = weights.like();
  UpdateRule plain_descent = Sgd{.learning_rate = 1};
  int steps = 0;
};

TEST_F(Optimizing, EveryRuleFindsTheBottomOfABowl) {
  for (UpdateRule rule : alternatives_of(UpdateRule{})) {
    std::visit([](auto& own) { own.learning_rate = 0.03; }, rule);
    Optimizer optimizer = start({rule});
    Floats at = weights.to_host();
    for (int n = 0; n < 300; ++n) at = step(optimizer, at);
    EXPECT_LT(std::hypot(at[0], at[1]), 0.05) << name_of(rule);
  }
}

TEST_F(Optimizing, AGradientThatIsNotFiniteChangesOnlyTheCounters) {
  for (const UpdateRule& rule : alternatives_of(UpdateRule{})) {
    Optimizer unbroken = start({rule});
    step(unbroken, {1, 2});
    const Floats wanted = step(unbroken, {3, -1});

    Optimizer broken = start({rule});
    const Floats before = step(broken, {1, 2});
    EXPECT_EQ(step(broken, {NAN, 1}), before);
    EXPECT_EQ(step(broken, {1, INFINITY}), before);
    EXPECT_EQ(broken.counters().failures_in_a_row, 2);
    EXPECT_EQ(broken.counters().last_failed_step, steps - 1);
    EXPECT_EQ(step(broken, {3, -1}), wanted) << name_of(rule);
    EXPECT_EQ(broken.counters().failures_in_a_row, 0);
  }
}

TEST_F(Optimizing, ALossThatIsNotFiniteSpoilsItsGradient) {
  const Optimizer optimizer = start({plain_descent});
  const Tensor losses = Tensor::from_host(*device, Shape::per_sample(2), Floats{3, INFINITY});
  const Floats seed = optimizer.seed(losses, 0.25).to_host();
  EXPECT_EQ(seed[0], 0.25F);
  EXPECT_FALSE(std::isfinite(seed[1]));
}

TEST_F(Optimizing, ClippingShortensOnlyALongGradient) {
  Optimizer optimizer = start({plain_descent, 5});
  EXPECT_EQ(step(optimizer, {0, -2}), (Floats{1, 0}));
  const Floats after = step(optimizer, {30, 40});
  EXPECT_NEAR(after[0], 1 - 3, 1e-5);
  EXPECT_NEAR(after[1], 0 - 4, 1e-5);
}

TEST_F(Optimizing, AdamWDecaysAWeightThatHasNoGradient) {
  Optimizer optimizer = start({AdamW{{.learning_rate = 0.1}, 0.5}});
  EXPECT_FLOAT_EQ(step(optimizer, {0, 0})[1], -2 * (1 - 0.1F * 0.5F));
}

TEST_F(Optimizing, AnOverflowHalvesTheLossScaleAndIsNoFailure) {
  Optimizer optimizer = start({.rule = plain_descent, .scales_loss = true});
  EXPECT_EQ(step(optimizer, {INFINITY, 0}), (Floats{1, -2}));
  EXPECT_EQ(optimizer.counters().loss_scale, 0x1p14);
  EXPECT_EQ(optimizer.counters().failures, 0);
  EXPECT_EQ(step(optimizer, {0x1p14F, 0}), (Floats{0, -2}));

  optimizer.set_counters({.updates = 1999, .loss_scale = 8, .updates_at_this_scale = 1999});
  step(optimizer, {0, 0});
  EXPECT_EQ(optimizer.counters().loss_scale, 16);
}

TEST_F(Optimizing, ARuleMadeInCodeIsChecked) {
  EXPECT_TRUE(fails_with([&] { start({Adam{.beta_2 = 1}}); }, {"beta_2 is 1.0", "below 1"}));
  EXPECT_TRUE(fails_with([&] { start({Sgd{.learning_rate = NAN}}); }, {"learning_rate is nan"}));
}

TEST(UpdateRule, AKerasOptionThatWeLackIsRefusedByName) {
  const auto reading = [](const char* key, const char* value) {
    Setting config;
    config.set(key, Setting::scalar(value));
    return [config] { from_config<UpdateRule>(config); };
  };
  EXPECT_TRUE(fails_with(reading("ema_momentum", "0.9"), {"ema_momentum", "Adam takes"}));
  EXPECT_TRUE(fails_with(reading("name", "Adagrad"), {"Adagrad", "RMSprop"}));
}

TEST(Schedule, WarmsUpLinearlyAndDecaysAlongACosine) {
  const Schedule warm{.warmup_steps = 4};
  EXPECT_EQ(warm.factor(0, 10), 0.25);
  EXPECT_EQ(warm.factor(3, 10), 1);
  EXPECT_EQ(warm.factor(1000, 10), 1);
  const Schedule cosine{.decay = Schedule::Decay::cosine, .epochs = 6, .final_factor = 0.2};
  EXPECT_DOUBLE_EQ(cosine.factor(0, 10), 1);
  EXPECT_DOUBLE_EQ(cosine.factor(20, 10), 0.8);
  EXPECT_DOUBLE_EQ(cosine.factor(99, 10), 0.2);
}

}  // namespace
}  // namespace voxwarp::test
