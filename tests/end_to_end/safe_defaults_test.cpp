// What a config or a command does when it is told nothing more.
#include <fmt/core.h>

#include <cmath>

#include "data/dataset/sample_data.h"
#include "engine/checkpoint/checkpoint.h"
#include "engine/checkpoint/migration.h"
#include "engine/config/yaml.h"
#include "engine/inspection/fingerprint.h"
#include "engine/optimisation/register_options.h"
#include "engine/training/recipe.h"
#include "models/losses/loss.h"
#include "tests/end_to_end/training.h"
#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"
#include "tests/support/test_device.h"
#include "workflow/recipe.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

TEST(SafeDefaults, ABlankImageHasNoCorrelationWithAnything) {
  const auto device = open_test_device();
  const Image scan = drawn(oblique({13, 11, 9}), ball);
  const Shape shape{1, scan.extent(), 1};
  const ComparedImages images{Tensor::from_host(*device, shape, scan.values),
                              Tensor::zeros(*device, shape)};
  for (const ImageLoss& loss : {ImageLoss(loss::Lncc{}), ImageLoss(loss::Gncc{})})
    EXPECT_EQ(compare_images(loss, images).to_host()[0], 0) << name_of(loss);
}

TEST(SafeDefaults, NamingARegulariserChangesNothingElse) {
  const auto all_but_regularisers = [](const std::string& yaml) {
    Setting config = to_config(from_config<RegisterOptions>(parse_yaml(yaml, "test")));
    config.section("register").section("loss").erase("regularization");
    return to_string(config);
  };
  EXPECT_EQ(all_but_regularisers("register: {loss: {regularization: {name: bending}}}"),
            all_but_regularisers("register: {}"));
}

TEST(SafeDefaults, AnotherLossDropsOnlyTheKeysOfTheOneThatItReplaces) {
  const auto after = [](const std::string& losses, const std::vector<std::string>& changes) {
    return to_string(
        load_config({}, changes, parse_yaml("loss: " + losses, "a.yaml")).section("loss"));
  };
  EXPECT_EQ(after("{image: {name: lncc, kernel_size: 5, weight: 2, typo: 1}}",
                  {"loss.image.radius=2", "loss.image.name=mind"}),
            "{image: {name: mind, weight: 2, typo: 1, radius: 2}}");
  EXPECT_EQ(after("{label: {name: dice, squared: true}}", {"loss.label.name=jaccard"}),
            "{label: {name: jaccard, squared: true}}");
  EXPECT_EQ(after("{regularization: [{name: bending}, {name: fold, margin: 1}]}",
                  {"loss.regularization[1].name=diffusion"}),
            "{regularization: [{name: bending}, {name: diffusion}]}");
  EXPECT_EQ(after("{image: {name: lncc}}", {"loss.image.kernel_size=3", "loss.image.name=ssd"}),
            "{image: {name: ssd, kernel_size: 3}}")
      << "what was typed in the same command gets an error";
}

TEST(SafeDefaults, AStoredModelKeepsTheAlignmentAndRefinementThatItHad) {
  Setting stored = parse_yaml(
      "{dataset: {align: template}, train: {refine: {steps: 7, symmetric: true}}}", "test");
  add_implied_keys(stored);
  EXPECT_EQ(
      to_string(stored),
      "{dataset: {align: template, channels: 1, align_search: false}, train: {refine: {steps: 7, "
      "symmetric: true, coarse_steps: twice, detail_steps: 0, weigh_overlap: false, loss: "
      "{regularization: []}}}}");
  EXPECT_EQ(to_string(load_config({}, {"dataset.align=centre"}, stored).section("dataset")),
            "{align: centre, channels: 1}");
}

TEST(SafeDefaults, RefinementKeepsItsRegularisersUnlessOthersAreNamed) {
  const auto regularisers = [](const std::string& loss) {
    const Setting config =
        load_config({source_folder() / "configs/hippocampus.yaml"}, {"train.refine.loss=" + loss});
    return read_recipe(to_config(read_recipe(config)))
        .train.refinement.value()
        .losses.regularization;
  };
  EXPECT_EQ(weight_of(regularisers("{image: {name: gmi}}").at(0)),
            weight_of(pairwise_losses("gmi").regularization.at(0)));
  EXPECT_TRUE(regularisers("{image: {name: gmi}, regularization: []}").empty());
}

class Defaults : public Training {
 protected:
  void write_phantoms(const fs::path& place, const std::vector<int>& subjects) const {
    for (const int n : subjects) {
      const Scan scan = make_phantom(n, 0);
      write_image(folder / place / fmt::format("images/{}{}.nii", place.string(), n), scan.image);
      write_label(folder / place / fmt::format("labels/{}{}.nii", place.string(), n),
                  scan.label.value());
    }
  }

  ProcessResult train_with(const Arguments& changes) {
    return train(std::to_string(++runs_), Arguments{"--set", "train.epochs=1"} + changes);
  }

 private:
  int runs_ = 0;
};

TEST_F(Defaults, ALossThatTheDataCannotServeIsAnError) {
  EXPECT_TRUE(exits_with(train_with({"train.loss.landmark.name=ssd"}), 2,
                         {"train.loss.landmark", "points"}));
  write_phantoms("a", {0, 1, 2});
  const Arguments own{"dataset.train.dir=a", "dataset.train.labeled=null", "dataset.valid=null"};
  fs::remove(folder / "a/labels/a0.nii");
  EXPECT_TRUE(exits_with(train_with(own), 0));
  fs::remove(folder / "a/labels/a1.nii");
  EXPECT_TRUE(exits_with(train_with(own), 2, {"train.loss.label", "no training pair"}));
  EXPECT_TRUE(exits_with(train_with(own + Arguments{"train.loss.label=null"}), 0));
  EXPECT_TRUE(exits_with(train_with(own + Arguments{"dataset.train.labeled=false"}), 0));
}

TEST_F(Defaults, ValidatingOnCopiesOfTrainingScansIsRefusedUnlessItIsDeliberate) {
  write_phantoms("a", {0, 1, 2});
  write_phantoms("b", {2, 3, 4});
  const Arguments both{"dataset.train.dir=a", "dataset.valid.dir=b"};
  EXPECT_TRUE(exits_with(train_with(both), 2, {"b/images/b2.nii is a copy of a/images/a2.nii"}));
  EXPECT_TRUE(exits_with(
      run(Arguments{"voxwarp", "check", "-c", "tiny.yaml", "-g", "", "--set"} + both, here()), 2));
  EXPECT_TRUE(exits_with(train_with({"dataset.train.dir=a", "dataset.valid.dir=./a/"}), 0));

  const Arguments listed{"dataset.train.dir=a", "dataset.valid={pairs: pairs.csv}"};
  write_file(folder / "pairs.csv", "fixed,moving\na/images/a0.nii,b/images/b3.nii\n");
  EXPECT_TRUE(exits_with(train_with(listed), 2, {"a/images/a0.nii is in both"}));
  write_file(folder / "pairs.csv",
             "fixed,moving\na/images/a0.nii,b/images/b3.nii\na/images/a0.nii,b/images/b4.nii\n");
  EXPECT_TRUE(exits_with(train_with(listed), 0)) << "every pair shares that atlas";
}

TEST_F(Defaults, OneSoftMaskMergesNoIds) {
  write_phantoms("a", {0, 1, 2});
  write_label(folder / "a/labels/a1.nii", Image::filled(make_phantom(1, 0).image.grid, 0.5F));
  EXPECT_TRUE(exits_with(train_with({"dataset.train.dir=a"}), 2, {"a1.nii", "soft mask", "4 ids"}));
  EXPECT_TRUE(exits_with(train_with({"dataset.train.dir=a", "dataset.labels=masks"}), 0));
}

TEST_F(Defaults, TheModalitiesOfNnUNetAreChannels) {
  for (int n = 0; n < 3; ++n) {
    for (int modality = 0; modality < 3; ++modality) {
      write_image(folder / fmt::format("set/imagesTr/case{}_000{}.nii", n, modality),
                  make_phantom(n, modality).image);
    }
  }
  const Arguments own{"dataset.train={dir: set, labeled: false}", "dataset.valid=null"};
  const auto channels_of = [&](const std::string& name) {
    return read_checkpoint(saved(name, "latest")).config.find("dataset")->find("channels")->text;
  };
  ASSERT_TRUE(exits_with(train_with(own), 0));
  EXPECT_EQ(channels_of("1"), "3");
  fs::remove(folder / "set/imagesTr/case1_0001.nii");
  EXPECT_TRUE(exits_with(train_with(own), 2, {"case1", "no modality _0001"}));
  ASSERT_TRUE(exits_with(train_with(own + Arguments{"dataset.channels=1"}), 0));
  EXPECT_EQ(channels_of("3"), "1");
}

// Two labels of one volume lie opposite each other. Either both are balls, or one is a plate.
TEST_F(Defaults, InitMirrorsOnlyWhatIsSymmetricInShape) {
  const auto mirrored_ids = [&](double flatness, bool uses_labels) {
    const Grid grid{{33, 27, 25}, {Matrix3::diagonal({2, 2, 2}), {-32, -26, -24}}};
    for (int n = 0; n < 6; ++n) {
      const Image label = drawn(grid, [&](const Vec3& at) {
        const Matrix3 squeeze =
            Matrix3::diagonal({flatness * flatness, 1 / flatness, 1 / flatness});
        const Vec3 apart{14 + 0.4 * n, 0, 0};
        const double radius = 9 + 0.3 * (n % 3);
        return length(at - apart) < radius ? 1 : length(squeeze * (at + apart)) < radius ? 2 : 0;
      });
      Image image = label;
      for (float& value : image.values) value = value > 0 ? 100 : 0;
      write_image(folder / fmt::format("set/images/{}.nii", n), image);
      write_label(folder / fmt::format("set/labels/{}.nii", n), label);
    }
    return fingerprint_of(folder / "set", {.uses_labels = uses_labels}, 2).mirrored_ids;
  };
  EXPECT_EQ(mirrored_ids(1, true), (std::vector<LabelId>{1, 2}));
  EXPECT_EQ(mirrored_ids(1, false), std::vector<LabelId>{});
  EXPECT_FALSE(mirrored_ids(1.6, true));
  EXPECT_FALSE(mirrored_ids(1.6, false));
}

TEST_F(Defaults, BeyondTheEdgeOfACtThereIsAirInEveryCommand) {
  // The moving scan stops short of the fixed one's far end along k.
  const Grid grid = oblique({23, 21, 19});
  const auto ct = [](const Vec3& at) { return 250 * ball(1.6 * at) - 1000; };
  const Image whole = drawn(grid, ct);
  write_image(folder / "f.nii", whole);
  write_image(folder / "m.nii", drawn({{23, 21, 15}, grid.voxel_to_lps}, ct));
  const Image shifted =
      drawn(grid, ct, Affine::translation(2 * grid.voxel_to_lps.linear.columns[2]));
  Image series = Image::filled(grid, 0, 2);
  for (std::size_t n = 0; n < series.values.size(); ++n)
    series.values[n] = (n % 2 == 0 ? shifted : whole).values[n / 2];
  write_image(folder / "series.nii", series);
  write_transform(folder / "same.tfm", Affine{});

  const Arguments rigidly{"--stages", "rigid", "--gpu", "", "--overwrite", "--out"};
  const std::vector<std::pair<Arguments, std::string>> commands{
      {{"warp", "-i", "m.nii", "-t", "same.tfm", "-r", "f.nii", "--out", "w.nii"}, "w.nii"},
      {Arguments{"register", "--moving", "m.nii", "--fixed", "f.nii"} + rigidly + Arguments{"r"},
       "r/warped_image.nii.gz"},
      {Arguments{"register", "--series", "series.nii"} + rigidly + Arguments{"s"},
       "s/corrected.nii.gz"}};
  for (const auto& [arguments, file] : commands) {
    const auto at_far_end = [&, &arguments = arguments, &file = file](const Arguments& more) {
      EXPECT_TRUE(exits_with(run(Arguments{"voxwarp"} + arguments + more, here()), 0));
      const Image result = read_volume(folder / file);
      return result.at(11, 10, 18, result.channels - 1);
    };
    EXPECT_EQ(at_far_end({}), -1000) << file;
    EXPECT_EQ(at_far_end({"--fill", "-7"}), -7) << file;
  }
}

}  // namespace
}  // namespace voxwarp::test
