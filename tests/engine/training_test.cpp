// Training through the public headers, as another program does it.
#include <gtest/gtest.h>

#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

constexpr const char* kRecipe = R"(
dataset: {type: unpaired, image_shape: [12, 11, 9]}
train:
  backbone: {name: pyramid, channels: [4, 8]}
  loss: {image: {name: lncc, kernel_size: 3}, label: {name: dice}, segmentation: {name: sampled}}
  optimizer: {name: Adam, learning_rate: 1e-2}
  preprocess: {batch_size: 2}
  epochs: 3
)";

class LibraryTraining : public testing::Test {
 protected:
  LibraryTraining() {
    for (int n = 0; n < 6; ++n) {
      const std::string name = std::to_string(n) + ".nrrd";
      Image image = drawn(oblique({21, 19, 17}), ball, bent(0.5 * n));
      write_image(folder / "scans/images" / name, image);
      for (float& value : image.values) value = std::floor(value / 3);
      write_label(folder / "scans/labels" / name, image);
      scans.scans.push_back({.image = read_image(folder / "scans/images" / name),
                             .label = read_label(folder / "scans/labels" / name)});
    }
  }

  std::vector<float> field_of(const Model& model) const {
    return model.predict(pair).as_field(pair.fixed.image.grid).values;
  }

  const TemporaryFolder folder;
  const CapturedLog log;
  const Recipe recipe = Recipe::parse(kRecipe);
  const Devices cpu{.gpus = std::vector<int>{}};
  const std::shared_ptr<Device> device = open_device();
  const Pair pair = balls(oblique({21, 19, 17}), bent(2));
  ScanSet scans;
};

TEST_F(LibraryTraining, ScansInMemoryGiveTheBitsOfTheProgramOnTheirFiles) {
  write_file(folder / "c.yaml", recipe.with("dataset.train.dir=scans").yaml());
  ASSERT_TRUE(
      exits_with(run({"train", "-c", "c.yaml", "--gpu", "", "--exp_name", "a", "--fold", "1/3"},
                     {folder.path()}),
                 0));
  Training training(recipe, {.training = scans, .fold = "1/3", .devices = cpu});
  EXPECT_EQ(training.run().epochs, 3);
  training.save(folder / "kept.safetensors");
  const std::vector<float> theirs = field_of(Model::load(folder / "logs/a", *device));
  EXPECT_TRUE(field_of(training.model(*device)) == theirs);
  EXPECT_TRUE(field_of(Model::load(folder / "kept.safetensors", *device)) == theirs);
}

TEST_F(LibraryTraining, AStopTokenSavesARunThatResumesToTheSameBits) {
  struct Stopper final : TrainingObserver {
    void on_step(int, const Metrics&) override {
      if (++steps == 2) source.request_stop();
    }
    void on_epoch(const std::vector<MetricsRow>& rows) override { epochs.push_back(rows[0].epoch); }
    int steps = 0;
    std::vector<int> epochs;
    std::stop_source source;
  } stopper;
  RunOptions options{.folder = folder / "run", .training = scans, .devices = cpu, .resume = true};
  const TrainingOutcome outcome =
      Training(recipe, options).run(&stopper, stopper.source.get_token());
  EXPECT_TRUE(outcome.was_stopped);
  EXPECT_EQ(outcome.steps, 2);
  EXPECT_FALSE(Training({}, options).run(&stopper).was_stopped);
  EXPECT_EQ(stopper.epochs, (std::vector{1, 2, 3}));

  Training whole(recipe, {.training = scans, .devices = cpu});
  whole.run();
  EXPECT_TRUE(field_of(whole.model(*device)) == field_of(Model::load(options.folder, *device)));
}

TEST_F(LibraryTraining, ANetworkIsAStageLikeAnyOther) {
  Training training(
      recipe.with(
          "train.refine={steps: 3, levels: 1, adaptive: false, loss: {image: {name: lncc}}}"),
      {.training = scans, .devices = cpu});
  training.run();
  const Model model = training.model(*device);
  const std::vector<StageResult> usual = run_stages(pair, model.stages(), *device);
  ASSERT_EQ(usual.size(), 2U);
  EXPECT_EQ(usual[0].name + " " + usual[1].name, "network deformable");

  const DeformableStage guided{
      .losses = {.image = {loss::Lncc{}}, .label = {loss::Dice{}}}, .steps = 1, .levels = 1};
  DeformableStage coarse = guided;
  coarse.spacing_mm = 8;
  const std::vector<StageResult> twice =
      run_stages(pair, {model.network(), coarse, guided}, *device);
  EXPECT_EQ(twice[2].velocity.value().extent(), usual[1].velocity.value().extent());

  // Whatever a linear start has found, the network adds to it.
  Pair turned = pair;
  const Affine motion{Matrix3::rotation({1, 0, 2}, 2), {40, 0, -70}};
  turned.moving.image.grid.voxel_to_lps = motion * pair.moving.image.grid.voxel_to_lps;
  const Transform found = optimise(turned, Transform(motion), {model.network()}, *device);
  EXPECT_LT(
      error_mm(found.then(Transform(motion.inverse())), usual[0].transform, pair.fixed.image.grid),
      1e-3);
  EXPECT_TRUE(fails_with([&] { optimise(pair, found, {model.network()}, *device); }, {"linear"}));
  EXPECT_TRUE(fails_with([&] { run_stages(pair, model.stages(), *open_device()); }, {"device"}));
}

TEST_F(LibraryTraining, WrongInputNamesItsCause) {
  const auto refuses = [&](const Recipe& chosen, const ScanSet& set, std::string_view cause) {
    return fails_with([&] { const Training training(chosen, {.training = set, .devices = cpu}); },
                      {cause});
  };
  EXPECT_TRUE(refuses(recipe, {}, "has no scans"));
  EXPECT_TRUE(refuses(recipe, {scans.scans, {{0, 6}}}, "the scans 0 and 6, and there are 6"));
  EXPECT_TRUE(refuses(recipe.with("dataset.type=grouped"), scans, "need their pairs listed"));
  EXPECT_TRUE(refuses(recipe.with("train.epoch=2"), scans, "did you mean epochs"));
  scans.scans[4].image.values[7] = NAN;
  EXPECT_TRUE(refuses(recipe, scans, "image of training scan 4 has 1 values that are NaN"));
  scans.scans[2].image.values.pop_back();
  EXPECT_TRUE(refuses(recipe, scans, "training scan 2"));
  EXPECT_TRUE(fails_with([] { Recipe::parse("study.yaml"); }, {"keys such as dataset"}));
}

}  // namespace
}  // namespace voxwarp::test
