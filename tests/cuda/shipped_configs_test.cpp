// Training steps of every shipped config, as dry runs: the host code does all that it would, and no
// kernel is run, so that any size is quick.
#include <algorithm>

#include "app/common_flags.h"
#include "core/cuda/convolution_plan.h"
#include "core/gpu/accelerator.h"
#include "core/memory_pool.h"
#include "core/parallel/job.h"
#include "core/parallel/precision_check.h"
#include "core/parallel/replica_group.h"
#include "core/tape.h"
#include "engine/batches.h"
#include "engine/training/stepper.h"
#include "tests/cuda/deviceless_cudnn.h"
#include "tests/cuda/simulated_test.h"

namespace voxwarp {
namespace {

using simulated::Counts;

std::vector<std::string> shipped_configs() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(shipped_config_folder())) {
    if (entry.path().extension() == ".yaml") names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  EXPECT_FALSE(names.empty());
  return names;
}

RecipeOptions recipe_of(const std::string& config, const std::vector<std::string>& changes = {}) {
  return read_recipe(load_config({shipped_config_folder() / config}, changes), 2);
}

RecipeOptions full_size_recipe() {
  return recipe_of("unpaired_labeled_ddf.yaml", {"dataset.image_shape=[160, 192, 224]"});
}

struct CostsOfSteps {
  Counts before;
  Counts after;
};

class ShippedConfigs : public test::SimulatedTest {
 protected:
  ShippedConfigs() {
    machine.dry_run = true;
    machine.memory_bytes = std::size_t{80} << 30;
  }

  /// Counts around the last of `steps` steps, each of which uploads `pairs` for every replica. The
  /// cards catch up between the steps, as they do whenever the host is no faster.
  static CostsOfSteps run_steps(const RecipeOptions& recipe, JobRequest request, int pairs,
                                int steps, bool only_cudnn = false) {
    const auto scan = [](Extent extent) {
      const Image zeros = Image::filled({extent, {}});
      return PlacedScan{.image = zeros, .label = zeros};
    };
    const std::vector<PlacedPair> shard(
        pairs, {scan(recipe.data.moving_extent), scan(recipe.data.fixed_extent)});
    CostsOfSteps costs;
    request.is_wary = false;
    Job job(request);
    job.run([&](Device& device, ReplicaGroup& group) {
      const auto note = [&](Counts& counts) {
        barrier(group);
        if (group.rank() == 0) counts = simulated::counts();
        barrier(group);
      };
      gpu::Accelerator::of(device).choose(Tuned::convolutions, !only_cudnn);
      Learner learner(recipe, device, group, job.precision());
      MetricTotals totals(device, learner.metric_names());
      Stepper stepper(learner, totals, device);
      for (int step = 0; step < steps; ++step) {
        note(costs.before);
        stepper.take({upload_pairs(device, shard, {.labels = true})}, step, 1);
        note(costs.after);
        device.synchronize();
      }
    });
    return costs;
  }

  /// Asks the real cuDNN for each convolution of a step on `pairs`, as it is the thin layers'
  /// fallback too.
  static void expect_plans(const gpu::Cudnn& api, const RecipeOptions& recipe, int pairs,
                           Precision precision) {
    run_steps(recipe, {.gpus = {0}, .precision = precision}, pairs, 1, true);
    const auto convolutions = simulated::take_convolutions();
    EXPECT_FALSE(convolutions.empty());
    for (const simulated::ExecutedConvolution& convolution : convolutions) {
      const gpu::ConvolutionTask task{static_cast<gpu::Pass>(convolution.pass),
                                      convolution.problem};
      const auto plan = gpu::plan_convolution(api, nullptr, task, {precision, true});
      ASSERT_TRUE(plan) << to_string(task);
      const Shape weights = task.problem.weights();
      // A 1x1x1 window is bound by memory, and cuDNN may rank a plain engine first for it.
      const bool is_wide =
          std::min(weights.batch, weights.channels) >= 16 && weights.extent.voxels() > 1;
      if (precision == Precision::float32 || (is_wide && task.problem.dtype != DType::float32)) {
        EXPECT_EQ(plan->uses_tensor_cores, precision != Precision::float32) << to_string(task);
      }
    }
  }
};

class RealCudnn : public ShippedConfigs, public testing::WithParamInterface<int> {};

TEST_P(RealCudnn, PlansEveryConvolutionDeterministically) {
  const gpu::Cudnn* api = test::deviceless_cudnn(GetParam());
  if (api == nullptr) GTEST_SKIP() << "needs cuDNN 9.11 to plan without a device";
  for (const Precision precision : kPrecisions) {
    if (suitability({.capability = GetParam()}, precision) != Suitability::fast) continue;
    for (const std::string& config : shipped_configs()) {
      SCOPED_TRACE(fmt::format("{} in {}", config, to_string(precision)));
      const RecipeOptions recipe = recipe_of(config);
      expect_plans(*api, recipe, recipe.train.batch_size, precision);
    }
    expect_plans(*api, full_size_recipe(), 1, precision);
  }
}

TEST_F(ShippedConfigs, RealCudnnTakesAPlansPointersWithAndWithoutAWorkspace) {
  const gpu::Cudnn* api = test::deviceless_cudnn(90);
  if (api == nullptr) GTEST_SKIP() << "needs cuDNN 9.11 to plan without a device";
  const Shape shape{1, Extent::cube(4), 8};
  const auto plan =
      gpu::plan_convolution(*api, nullptr, {.problem = {.input = shape, .output = shape}}, {});
  ASSERT_TRUE(plan);
  std::array<double, 4> places{};
  const gpu::PerTensor<void*> tensors{&places[1], &places[2], &places[3]};
  EXPECT_NO_THROW(gpu::execute(*api, nullptr, *plan, tensors, places.data()));
  EXPECT_NO_THROW(gpu::execute(*api, nullptr, *plan, tensors, nullptr));
}

INSTANTIATE_TEST_SUITE_P(ForCapability, RealCudnn, testing::Values(75, 80, 90));

TEST_F(ShippedConfigs, ASteadyStepNeitherWaitsNorAllocatesNorPlans) {
  for (const std::string& config : shipped_configs()) {
    for (const Precision precision : {Precision::tf32, Precision::mixed_float16}) {
      SCOPED_TRACE(fmt::format("{} in {}", config, to_string(precision)));
      const auto [before, after] =
          run_steps(recipe_of(config), {.gpus = {0, 1}, .precision = precision}, 1, 3);
      EXPECT_EQ(after.waits, before.waits);
      EXPECT_EQ(after.allocations, before.allocations);
      EXPECT_EQ(after.plans, before.plans);
      EXPECT_GT(after.sums, before.sums);
    }
  }
}

TEST_F(ShippedConfigs, TheLaunchesOfAStepAreFewAndDoNotGrowWithTheBatch) {
  const RecipeOptions recipe = recipe_of("unpaired_labeled_ddf.yaml");
  const auto launches_for = [&](int pairs) {
    const CostsOfSteps costs = run_steps(recipe, {.gpus = {0}}, pairs, 2);
    RecordProperty("convolutions",
                   std::to_string(costs.after.convolutions - costs.before.convolutions));
    return costs.after.launches - costs.before.launches;
  };
  const long launches = launches_for(1);
  EXPECT_EQ(launches_for(4), launches);
  // A budget, a tenth above what the step takes.
  EXPECT_LE(launches, 173);
  RecordProperty("launches", std::to_string(launches));
}

// What the forward pass keeps for the backward one. The fields among it stay in float32.
TEST_F(ShippedConfigs, ActivationsTakeAboutHalfTheBytesIn16Bits) {
  const auto bytes_kept = [](Precision precision) {
    const RecipeOptions recipe = full_size_recipe();
    const auto device = open_card(0, {precision});
    Network network(recipe.network, recipe.data);
    network.parameters().allocate(*device, 0);
    const ScanBatch scan{Tensor::zeros(*device, {1, recipe.data.fixed_extent, 1})};
    const std::size_t before = device->memory().use().in_use;
    const Tape tape;
    network.forward({scan, scan}, {true, activation_type(precision)});
    const std::size_t kept = device->memory().use().in_use - before;
    RecordProperty(fmt::format("{}_mb", to_string(precision)), std::to_string(kept >> 20));
    return static_cast<double>(kept);
  };
  const double in_float32 = bytes_kept(Precision::float32);
  EXPECT_NEAR(bytes_kept(Precision::mixed_float16) / in_float32, 0.5, 0.05);
  EXPECT_NEAR(bytes_kept(Precision::mixed_bfloat16) / in_float32, 0.5, 0.05);
}

}  // namespace
}  // namespace voxwarp
