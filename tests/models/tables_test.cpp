// What every entry of the tables of losses, backbones and methods must do. A new entry is covered
// as soon as its variant or table lists it, provided that its options have defaults.
#include <gtest/gtest.h>

#include <cmath>

#include "core/error.h"
#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/warp.h"
#include "core/optim/optimizer.h"
#include "core/tape.h"
#include "models/network.h"
#include "models/objective.h"
#include "tests/support/gradients.h"
#include "tests/support/test_device.h"

namespace voxwarp::test {
namespace {

constexpr Extent kTableGrid{13, 10, 11};
constexpr Shape kImages{2, kTableGrid, 1};
constexpr Shape kFields{2, kTableGrid, 3};

DataSetup data_with(LabelSetup labels) { return {kTableGrid, kTableGrid, labels}; }

/// Textured pairs in which the fixed scan is the moving one shifted by about a voxel.
PairBatch shifted_pairs(Device& device, LabelSetup labels) {
  constexpr Shape kPoints{2, {4, 1, 1}, 3};
  const Tensor shift = filled(device, kFields, 1);
  ScanBatch moving{.image = add(waves(kImages, 1, 0.35, 0.5).on(device),
                                noise(kImages, 2, -0.1, 0.1).on(device)),
                   .label = regions(kImages, 1, labels.classes).on(device),
                   .has_label = filled(device, Shape::per_sample(2), 1),
                   .points = noise(kPoints, 3, 2, 7).on(device),
                   .has_point = filled(device, kPoints.with_channels(1), 1)};
  ScanBatch fixed = moving;
  fixed.image = warp(moving.image, shift, Outside::zero);
  fixed.label = warp(moving.label, shift, Outside::zero);
  fixed.points = combine(moving.points, 1, filled(device, kPoints, 1), -1);
  return {moving, fixed};
}

Optimizer adam_for(const Tensor& weights, const Tensor& gradients, double learning_rate) {
  return {{Adam{.learning_rate = learning_rate}}, weights, gradients};
}

/// The loss before and after some steps.
std::pair<double, double> descend(Optimizer optimizer, int steps,
                                  const std::function<Tensor()>& loss) {
  std::vector<double> totals;
  for (int step = 0; step <= steps; ++step) {
    Tape tape;
    const Tensor values = loss();
    const std::vector<float> host = values.to_host();
    totals.push_back(host[0] + host[1]);
    tape.backward(values, optimizer.seed(values, 1));
    optimizer.step(step);
  }
  return {totals.front(), totals.back()};
}

/// One loss as a function of what a network would give it: a field, or a segmentation's logits.
struct LossUnderTest {
  std::string name;
  Losses losses;
  LabelSetup labels;
  bool segments;

  Sample input() const {
    return segments ? noise({4, kTableGrid, labels.classes}, 4) : waves(kFields, 4, 0.3, 0.5);
  }
  Tensor operator()(const Tensors& x) const {
    const Objective objective(losses, data_with(labels));
    Device& device = x[0].device();
    const Tensor shares = segments ? foreground_softmax(x[0]) : Tensor();
    const Prediction prediction{.ddf = segments ? Tensor::zeros(device, kFields) : x[0],
                                .segmentation = shares,
                                .sampled_segmentation = shares};
    return objective.evaluate(shifted_pairs(device, labels), prediction).total;
  }
};

std::vector<LossUnderTest> every_loss() {
  std::vector<LossUnderTest> all;
  Losses losses;
  for_each_kind(losses, [&]<class Variant>(const LossKind& kind, std::vector<Variant>& entries) {
    for (const Variant& entry : alternatives_of(Variant{})) {
      entries = {entry};
      const std::string name = fmt::format("{} {}", kind.name, name_of(entry));
      const bool segments = kind.name == "segmentation";
      all.push_back({name, losses, {3, true}, segments});
      if (kind.needs_labels) all.push_back({name + " on a mask", losses, {1, false}, segments});
    }
    entries.clear();
  });
  return all;
}

/// A regulariser gets a rough reflection: something to smooth, and folded well clear of any kink.
Sample input_for(const LossUnderTest& loss) {
  if (!loss.name.starts_with("regularization")) return loss.input();
  Sample field = noise(kFields, 5, -0.3, 0.3);
  for (Index voxel = 0; voxel < kImages.elements(); ++voxel) {
    field.values[3 * voxel] -= 1.5F * static_cast<float>(voxel % kTableGrid.i);
  }
  return field;
}

TEST(EveryLoss, MatchesFiniteDifferences) {
  const auto device = open_test_device();
  for (const LossUnderTest& loss : every_loss()) {
    EXPECT_TRUE(matches_finite_differences({loss, {input_for(loss)}}, *device, 5e-3, 2e-2))
        << loss.name;
  }
}

TEST(EveryLoss, MatchesThePlainKernels) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device();
  for (const LossUnderTest& loss : every_loss()) {
    const Differentiable subject{loss, {input_for(loss)}};
    EXPECT_TRUE(
        agree(run_forward_and_back(subject, *device), run_forward_and_back(subject, *plain), 1e-4))
        << loss.name;
  }
}

TEST(EveryLoss, FallsInAShortRun) {
  const auto device = open_test_device();
  for (const LossUnderTest& loss : every_loss()) {
    Tensor input = input_for(loss).on(*device);
    const Tensor gradient = Tensor::zeros(*device, input.shape());
    input.set_gradient_slot(std::make_shared<GradientSlot>(gradient));
    const Shape flat = Shape::vector(static_cast<int>(input.elements()));
    const auto [before, after] =
        descend(adam_for(input.view(0, flat), gradient.view(0, flat), 0.05), 8,
                [&] { return loss({input}); });
    EXPECT_LT(after, before - 0.02 * std::abs(before)) << loss.name;
  }
}

/// A small model with its losses, on a device.
class ModelUnderTest {
 public:
  ModelUnderTest(const NetworkOptions& options, Device& device)
      : model_(options, data_with(kMask)),
        objective_({.image = {loss::Ssd{}},
                    .label = {loss::Dice{}},
                    .segmentation = options.segments ? alternatives_of(SegmentationLoss{})
                                                     : std::vector<SegmentationLoss>{}},
                   data_with(kMask)),
        batch_((device.make_current(), shifted_pairs(device, kMask))) {
    model_.parameters().allocate(device, 1);
  }

  const Parameters& parameters() const { return model_.parameters(); }
  Tensor loss() const {
    return objective_.evaluate(batch_, model_.forward(batch_, {.training = true, .segments = true}))
        .total;
  }

  /// Heads start at zero, which hides every other layer's gradient.
  void shake() const {
    NamedArrays arrays = parameters().save_like_weights(parameters().weights());
    int seed = 0;
    for (auto& [name, array] : arrays) {
      const auto size = static_cast<int>(array.values.size());
      const double reach = name.starts_with("dense") ? 1e-3 : 2e-2;
      const Sample change = noise(Shape::vector(size), ++seed, -reach, reach);
      for (int n = 0; n < size; ++n) array.values[n] += change.values[n];
    }
    parameters().load_like_weights(arrays, parameters().weights());
  }

  ForwardAndBack run() const {
    parameters().gradients().zero();
    Tape tape;
    const Tensor values = loss();
    const std::vector<float> output = values.to_host();
    tape.backward(values, filled(values.device(), values.shape(), 1));
    return {output, {parameters().gradients().to_host()}};
  }

 private:
  static constexpr LabelSetup kMask{1, false};
  Network model_;
  Objective objective_;
  PairBatch batch_;
};

/// Each backbone with each method that it can serve. DeepReg's backbones are kept small.
std::vector<NetworkOptions> every_model() {
  const auto shrink = [](auto& net) {
    if constexpr (requires { net.extract_levels; }) {
      net.extract_levels = {0, 1, 2};
      net.encoder.num_channel_initial = 2;
    }
  };
  std::vector<NetworkOptions> all;
  for (BackboneOptions chosen : alternatives_of(BackboneOptions{})) {
    std::visit(shrink, chosen);
    for (const Method& method : kMethods) {
      if (method.predicts_label && !can_predict_label(chosen)) continue;
      all.push_back({.method = method,
                     .backbone = chosen,
                     .segments = can_segment(chosen),
                     .segmenter = can_segment(chosen)
                                      ? std::optional(SegmenterOptions{.places = {2, 3, 2}})
                                      : std::nullopt});
    }
  }
  return all;
}

// A network has a kink for each rectifier, and a step along a random direction crosses too many for
// its small effect. Along the gradient the effect is large, and the kinks are not.
TEST(EveryModel, MatchesFiniteDifferences) {
  const auto device = open_test_device();
  for (const NetworkOptions& options : every_model()) {
    const std::string config = to_string(to_config(options));
    const ModelUnderTest model(options, *device);
    model.shake();
    const Tensor& weights = model.parameters().weights();
    const std::vector<float> gradient = model.run().gradients[0];
    const std::vector<float> start = weights.to_host();
    constexpr double kChange = 2e-4;
    const auto loss_after = [&](double change) {
      std::vector<float> moved = start;
      const double step = change / dot(gradient, gradient);
      for (std::size_t n = 0; n < moved.size(); ++n)
        moved[n] += static_cast<float>(step * gradient[n]);
      weights.upload<float>(moved);
      const std::vector<float> values = model.loss().to_host();
      return double{values[0]} + values[1];
    };
    EXPECT_NEAR((loss_after(kChange) - loss_after(-kChange)) / (2 * kChange), 1, 2e-2) << config;

    for (const auto& [name, array] :
         model.parameters().save_like_weights(model.parameters().gradients())) {
      EXPECT_GT(dot(array.values, array.values), 0) << name << " has no gradient in\n" << config;
    }
  }
}

TEST(EveryModel, MatchesThePlainKernels) {
  const auto plain = open_plain_cpu();
  const auto device = open_test_device();
  for (const NetworkOptions& options : every_model()) {
    const std::string config = to_string(to_config(options));
    const auto run_on = [&](Device& where) {
      const ModelUnderTest model(options, where);
      model.shake();
      return model.run();
    };
    EXPECT_TRUE(agree(run_on(*device), run_on(*plain), 1e-3)) << config;
  }
}

// At a rate of 1e-3, `global` overshoots: Adam's first steps move all the weights of its dense
// layer by the whole rate, and they add up in one affine map.
TEST(EveryModel, LearnsInAShortRun) {
  const auto device = open_test_device();
  for (const NetworkOptions& options : every_model()) {
    const std::string config = to_string(to_config(options));
    const ModelUnderTest model(options, *device);
    const Parameters& parameters = model.parameters();
    const auto [before, after] =
        descend(adam_for(parameters.weights(), parameters.gradients(), 1e-4), 6,
                [&] { return model.loss(); });
    EXPECT_LT(after, before - 1e-3) << config;
  }
}

TEST(Pyramid, AMirroredBatchEqualsBothDirectionsRunApart) {
  const auto device = open_test_device();
  Network model({.backbone = backbone::Pyramid{.channels = {4, 6}, .steps = 2}}, data_with({}));
  model.parameters().allocate(*device, 1);
  const Tensor& weights = model.parameters().weights();
  add_into(weights, weights, noise(weights.shape(), 1, -0.05, 0.05).on(*device));

  const PairBatch batch = shifted_pairs(*device, {1, false});
  std::vector<float> apart = model.forward(batch, {}).ddf.to_host();
  const std::vector<float> back = model.forward({batch.fixed, batch.moving}, {}).ddf.to_host();
  apart.insert(apart.end(), back.begin(), back.end());
  EXPECT_GT(dot(apart, apart), 1);
  EXPECT_LT(relative_error(model.forward(mirrored(batch), {}).ddf.to_host(), apart), 1e-5);
}

TEST(Objective, ALabelLossCountsOnlyWhereBothScansHaveALabel) {
  const auto device = open_test_device();
  const Objective objective({.label = {loss::Dice{.weight = 0}, loss::Jaccard{.weight = 2}}},
                            data_with({3, true}));
  ASSERT_EQ(objective.terms().size(), 1);
  PairBatch batch = shifted_pairs(*device, {3, true});
  batch.moving.has_label = Sample{Shape::per_sample(2), {0, 1}}.on(*device);
  const std::vector<float> total =
      objective.evaluate(batch, {Tensor::zeros(*device, kFields)}).total.to_host();
  EXPECT_EQ(total[0], 0);
  EXPECT_LT(total[1], -0.2);
}

TEST(Objective, TheLandmarkLossIsTheMeanSquaredDistanceOfTheRealPoints) {
  const auto device = open_test_device();
  const Objective objective({.landmark = {loss::Ssd{}}}, data_with({}));
  PairBatch batch = shifted_pairs(*device, {1, false});
  batch.moving.label = batch.fixed.label = {};
  // The first sample's last point is padding, and lies far from its twin.
  std::vector<float> points = batch.moving.points.to_host();
  points[9] += 100;
  batch.moving.points.upload<float>(points);
  batch.fixed.has_point = Sample{{2, {4, 1, 1}, 1}, {1, 1, 1, 0, 1, 1, 1, 1}}.on(*device);
  // The right field is 1 on every axis.
  for (const float shift : {1.0F, -1.0F}) {
    const Tensor total = objective.evaluate(batch, {filled(*device, kFields, shift)}).total;
    for (const float loss : total.to_host()) EXPECT_NEAR(loss, 3 * std::pow(1 - shift, 2), 1e-4);
  }
}

TEST(LossInputs, AVoxelCountsOnlyIfBothMasksIncludeAllThatItSamples) {
  const auto device = open_test_device();
  const auto row = [&](std::vector<float> values, int channels = 1) {
    return Sample{{1, {6, 1, 1}, channels}, std::move(values)}.on(*device);
  };
  const PairBatch batch{{.mask = row({1, 1, 1, 0, 1, 1})}, {.mask = row({0, 1, 1, 1, 1, 1})}};
  std::vector<float> half_a_voxel(18);
  for (int i = 0; i < 6; ++i) half_a_voxel[3 * i] = 0.5F;
  const Prediction prediction{row(half_a_voxel, 3)};
  EXPECT_EQ(LossInputs(batch, prediction, {}).mask().to_host(),
            (std::vector<float>{0, 1, 0, 0, 1, 0}));
}

}  // namespace
}  // namespace voxwarp::test
