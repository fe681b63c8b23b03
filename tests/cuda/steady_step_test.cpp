// Whole training steps on simulated cards: replayed graphs, the feed, and what a step is counted
// at.
#include "app/common_flags.h"
#include "core/cpu/cpu_device.h"
#include "core/gpu/trials.h"
#include "core/memory_pool.h"
#include "core/ops/losses/correlation.h"
#include "core/parallel/replica_group.h"
#include "data/preprocess/scan_plan.h"
#include "engine/inspection/step_costs.h"
#include "engine/training/stepper.h"
#include "engine/training/training_job.h"
#include "tests/cuda/simulated_test.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using SteadyStep = test::SimulatedTest;

RecipeOptions recipe_of(const std::filesystem::path& file,
                        const std::vector<std::string>& changes) {
  return read_recipe(load_config({file}, changes), 2);
}

RecipeOptions pyramid(const std::vector<std::string>& changes) {
  return recipe_of(
      std::filesystem::path(std::getenv("VOXWARP_SOURCE_DIR")) / "bench/workloads/pyramid.yaml",
      changes);
}

std::shared_ptr<const Scan> noisy_scan(Extent extent, int seed) {
  RandomStream random({.sample = seed});
  Scan scan{"noise", Image::filled({extent, {}}), Image::filled({extent, {}}),
            Image::filled({extent, {}}, 1)};
  for (float& value : scan.image.values) value = static_cast<float>(random.uniform(0, 1));
  for (float& id : scan.label->values) id = static_cast<float>(5 * random.below(4));
  return std::make_shared<const Scan>(std::move(scan));
}

PlacedScan planned(const std::shared_ptr<const Scan>& scan, const Distortion& distortion = {}) {
  return without_values(
      {scan, {{.bounds = {0, 1}}}, scan->image.grid, distortion, LabelKind::classes, {5, 15}});
}

/// The weights and the metrics after steps on changing pairs. The fifth batch has other parts.
std::vector<double> train(const RecipeOptions& recipe, const JobRequest& request) {
  std::vector<double> result;
  Job job(request);
  job.run([&](Device& device, ReplicaGroup& group) {
    Learner learner(recipe, device, group, job.precision());
    MetricTotals totals(device, learner.metric_names());
    Stepper stepper(learner, totals, device);
    std::vector<Tensor> bystanders;
    for (int step = 0; step < 7; ++step) {
      std::vector<PairBatch> shards;
      for (int part = 0; part < recipe.train.accumulate; ++part) {
        const int seed = 100 * step + 10 * part + 2 * group.rank();
        PlacedPair pair{planned(noisy_scan(recipe.data.moving_extent, seed)),
                        planned(noisy_scan(recipe.data.fixed_extent, seed + 1))};
        RandomStream random({.sample = seed});
        for (PlacedScan* scan : {&pair.moving, &pair.fixed}) {
          if (const auto shape = patch_of(recipe))
            scan->patch =
                std::make_shared<const PlacedScan>(plan_random_patch(*scan->plan, *shape, random));
        }
        shards.push_back(upload_pairs(device, {&pair, 1}, {.labels = true, .masks = step >= 5}));
      }
      bystanders.push_back(
          Tensor::from_host(device, Shape::vector(999), std::vector<float>(999, 7)));
      stepper.take(std::move(shards), step, 1.0 / (1 + step));
    }
    for (const Tensor& bystander : bystanders)
      EXPECT_EQ(bystander.to_host(), std::vector<float>(999, 7));
    MetricSums sums;
    totals.drain_into(sums, group);
    if (group.rank() != 0) return;
    for (const float weight : learner.network().parameters().weights().to_host())
      result.push_back(weight);
    for (const auto& [name, sum] : sums) result.push_back(sum.total);
  });
  return result;
}

void expect_same_with_graphs(const RecipeOptions& recipe, JobRequest request) {
  const test::CapturedLog log;
  const long before = simulated::counts().graph_launches;
  const std::vector<double> replayed = train(recipe, request);
  const long launched = simulated::counts().graph_launches;
  EXPECT_GE(launched - before, 3);
  request.records_graphs = false;
  EXPECT_TRUE(replayed == train(recipe, request));
  EXPECT_EQ(simulated::counts().graph_launches, launched);
  EXPECT_EQ(log.text(), "");
}

RecipeOptions small_pyramid() {
  return pyramid({"dataset.image_shape=[11, 9, 7]", "train.backbone.channels=[8, 8]",
                  "train.preprocess.batch_size=2", "train.accumulate=2"});
}

TEST_F(SteadyStep, AReplayGivesTheSameBitsAsLaunchingEachKernel) {
  expect_same_with_graphs(small_pyramid(), {.gpus = {0}, .precision = Precision::mixed_float16});
}

TEST_F(SteadyStep, SoItDoesWithPatchesThatMove) {
  RecipeOptions recipe =
      pyramid({"dataset.image_shape=[11, 9, 7]", "dataset.labels=[5, 15]",
               "train.backbone.channels=[8, 8]", "train.loss.segmentation.name=sampled",
               "train.segmenter.detail={zoom: [2, 2, 1], patch: [4, 3, 5], channels: [8, 8]}"});
  recipe.train.symmetric = true;
  expect_same_with_graphs(recipe, {.gpus = {0}, .precision = Precision::mixed_bfloat16});
}

TEST_F(SteadyStep, SoItDoesWithMuonOnTwoCards) {
  RecipeOptions recipe = small_pyramid();
  recipe.train.accumulate = 1;
  recipe.train.update_rule = Muon{};
  expect_same_with_graphs(recipe, {.gpus = {0, 1}});
}

TEST_F(SteadyStep, SoItDoesWithBatchNormAcrossCards) {
  const RecipeOptions recipe =
      recipe_of(shipped_config_folder() / "unpaired_labeled_ddf.yaml",
                {"dataset.image_shape=[9, 8, 7]", "train.preprocess.batch_size=2"});
  expect_same_with_graphs(recipe, {.gpus = {0, 1}});
  expect_same_with_graphs(recipe, {.gpus = {0, 0}});
}

TEST_F(SteadyStep, GoesOnWithAWarningIfNoGraphCanBeMade) {
  const std::vector<double> expected = train(small_pyramid(), {.gpus = {0}});
  machine.fault = simulated::Fault::graphs_fail;
  const test::CapturedLog log;
  EXPECT_TRUE(train(small_pyramid(), {.gpus = {0}}) == expected);
  EXPECT_TRUE(test::mentions(log.text(), {"without CUDA graphs", "cudaGraphInstantiate"}));
}

TEST_F(SteadyStep, AFullSizePyramidIsOneSmallGraphThatTheEstimateCountsRightly) {
  machine.dry_run = true;
  machine.memory_bytes = std::size_t{80} << 30;
  const RecipeOptions recipe =
      pyramid({"dataset.image_shape=[160, 192, 224]", "train.precision=mixed_bfloat16"});
  const auto scan = noisy_scan(recipe.data.fixed_extent, 0);
  const PlacedPair pair{planned(scan), planned(scan)};
  simulated::Counts before;
  simulated::Counts after;
  Job({.gpus = {0}, .precision = Precision::mixed_bfloat16, .is_wary = false})
      .run([&](Device& device, ReplicaGroup& group) {
        Learner learner(recipe, device, group, Precision::mixed_bfloat16);
        MetricTotals totals(device, learner.metric_names());
        Stepper stepper(learner, totals, device);
        for (int step = 0; step < 6; ++step) {
          before = simulated::counts();
          stepper.take({upload_pairs(device, {&pair, 1}, {.labels = true})}, step, 1);
          after = simulated::counts();
        }
      });
  EXPECT_EQ(after.graph_launches - before.graph_launches, 1);
  EXPECT_EQ(after.waits, before.waits);
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_LT(after.uploaded_bytes - before.uploaded_bytes, 1000);
  const gpu::WorkCount estimate = total_of(estimate_step(recipe).work);
  EXPECT_EQ(after.graph_nodes - before.graph_nodes, estimate.launches);
  EXPECT_LE(estimate.launches, 250);
}

TEST_F(SteadyStep, GivesUpItsGraphAndItsScansBeforeTheCardRunsOut) {
  machine.memory_bytes = 32 << 20;
  const RecipeOptions recipe =
      pyramid({"dataset.image_shape=[11, 9, 7]", "train.backbone.channels=[8, 8]"});
  const PlacedPair pair{planned(noisy_scan({11, 9, 7}, 0)), planned(noisy_scan({11, 9, 7}, 1))};
  const auto weights_after = [&](bool runs_short) {
    std::vector<float> weights;
    Job({.gpus = {0}}).run([&](Device& device, ReplicaGroup& group) {
      Learner learner(recipe, device, group, Precision::tf32);
      MetricTotals totals(device, learner.metric_names());
      Stepper stepper(learner, totals, device);
      for (int step = 0; step < 6; ++step) {
        if (runs_short && step == 4) {
          const std::size_t held = device.memory().use().in_use;
          EXPECT_THROW(Tensor::uninitialised(device, Shape::vector(8 << 20)), OutOfMemory);
          EXPECT_LT(device.memory().use().in_use, held - 2 * 4 * sizeof(float) * 11 * 9 * 7);
        }
        stepper.take({upload_pairs(device, {&pair, 1}, {.labels = true})}, step, 1);
      }
      weights = learner.network().parameters().weights().to_host();
    });
    return weights;
  };
  const test::CapturedLog log;
  EXPECT_TRUE(weights_after(true) == weights_after(false));
  EXPECT_TRUE(test::mentions(log.text(), {"without CUDA graphs", "uploads each scan anew"}));
}

TEST_F(SteadyStep, ACardPlacesAndAugmentsAScanAsTheHostDoes) {
  const auto scan = noisy_scan({13, 11, 7}, 1);
  const Augmentation all{augment::Flip{.axes = {0}, .probability = 1, .swap_labels = {5, 15}},
                         augment::Affine{0.3},
                         augment::Ddf{2, Extent::cube(3)},
                         augment::Gamma{},
                         augment::Tissue{1},
                         augment::Contrast{1},
                         augment::Blur{1},
                         augment::Bias{},
                         augment::Noise{}};
  const PlacedPair pair{planned(scan, draw_distortion(all, {}, Side::moving, scan->image.grid)),
                        planned(scan)};
  const PlacedScan expected = with_values(pair.moving);
  const auto device = open_card(0);
  const PairBatch batch = upload_pairs(*device, {&pair, 1}, {.labels = true, .masks = true});
  EXPECT_LT(gpu::relative_error({batch.moving.image.to_host(), batch.moving.seen.to_host()},
                                {expected.image.values, expected.seen.value().values}),
            1e-4);
  EXPECT_EQ(batch.moving.label.to_host(), expected.label.value().values);
  EXPECT_EQ(batch.moving.mask.to_host(), expected.mask.value().values);
  EXPECT_EQ(batch.fixed.seen.to_host(), scan->image.values);
}

TEST_F(SteadyStep, ATunedKernelThatIsWrongOnTheCardIsNamedAndReplaced) {
  machine.fault = simulated::Fault::wrong_shuffles;
  const test::CapturedLog log;
  const auto device = open_card(0, {.is_wary = true});
  EXPECT_TRUE(test::mentions(log.text(), {"WRONG RESULTS", "normalisation", "local correlation"}));
  EXPECT_TRUE(device->runs(Tuned::warps));
  const gpu::Trial trial{"lncc", [](gpu::TrialInputs& make) {
                           const Tensor fixed = make.constant({1, {9, 8, 7}, 1});
                           return lncc(fixed, make.variable(fixed.shape()), {});
                         }};
  const gpu::TrialResult found = run_trial(trial, *device, DType::float32);
  EXPECT_LT(gpu::relative_error(found, run_trial(trial, *open_cpu(), DType::float32)), 1e-4);
}

TEST_F(SteadyStep, SumsOverThreeCardsRepeatFromCallToCall) {
  unsetenv("NCCL_NVLS_ENABLE");
  Job({.gpus = {0, 1, 2}}).run([](Device& device, ReplicaGroup& group) {
    const auto sum = [&] {
      const Tensor term =
          Tensor::from_host<float>(device, {}, {std::array{1.0F, 1e8F, -1e8F}.at(group.rank())});
      group.all_reduce(term);
      return term.to_host();
    };
    const std::vector<float> first = sum();
    for (int call = 0; call < 2; ++call) EXPECT_EQ(sum(), first);
  });
}

TEST_F(SteadyStep, SumsGoThroughTheNcclThatPyTorchBrings) {
  machine.nccl_version = 22602;
  const long sums = simulated::counts().sums;
  Job({.gpus = {0, 1}}).run([](Device&, ReplicaGroup&) {});
  EXPECT_GT(simulated::counts().sums, sums);
}

}  // namespace
}  // namespace voxwarp
