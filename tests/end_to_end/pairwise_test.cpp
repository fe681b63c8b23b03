// `voxwarp register`, `predict --refine` and `align: affine` recover transforms that are known.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/io/volume_file.h"
#include "data/transform/grid_transform.h"
#include "tests/end_to_end/training.h"

namespace voxwarp::test {
namespace {

using Map = std::function<Vec3(const Vec3&)>;

template <class Visit>
void for_each_place(const Grid& grid, const Visit& visit) {
  for (int k = 0; k < grid.extent.k; ++k) {
    for (int j = 0; j < grid.extent.j; ++j) {
      for (int i = 0; i < grid.extent.i; ++i) {
        visit(grid.extent.offset(i, j, k), grid.voxel_to_lps(Vec3::of(i, j, k)));
      }
    }
  }
}

/// A textured ball of radius 24 mm at the origin, on an oblique, anisotropic grid.
Image phantom() {
  Grid grid{{37, 33, 29},
            {Matrix3::rotation({1, 2, 3}, 0.3) * Matrix3::diagonal({1.8, 2, 2.3}), {}}};
  grid.voxel_to_lps.offset = -1 * grid.centre_lps();
  Image volume = Image::filled(grid);
  for_each_place(grid, [&](Index voxel, const Vec3& at) {
    const double texture = std::sin(0.31 * at.x + 0.1 * at.z) + std::sin(0.37 * at.y + 1) +
                           std::sin(0.27 * at.z - 0.12 * at.y + 2);
    const double grain = 0.5 * std::sin(0.7 * at.x) * std::sin(0.6 * at.y) * std::cos(0.5 * at.z);
    const double inside = std::clamp((26 - length(at)) / 4, 0.0, 1.0);
    volume.values[voxel] = static_cast<float>((4 + texture + grain) * inside);
  });
  return volume;
}

Affine turn_and_shift(const Vec3& centre, double degrees, const Vec3& shift_mm) {
  return Affine::translation(shift_mm) *
         Affine::about(centre, Matrix3::rotation({0.3, -0.2, 1}, degrees * std::numbers::pi / 180));
}

Map smooth_deformation(double amplitude_mm, double wavelength_mm) {
  return [=](const Vec3& at) {
    const Vec3 phase = (2 * std::numbers::pi / wavelength_mm) * at;
    return at + amplitude_mm *
                    Vec3{std::sin(phase.y), std::cos(phase.x + phase.z), 0.5 * std::sin(phase.x)};
  };
}

/// Dark and bright tissue both become dark, and the middle bright.
Image with_folded_contrast(Image image) {
  const float highest = value_range(image).high;
  for (float& value : image.values) {
    value = 100 * std::abs(std::sin(4.5F * std::max(value, 0.0F) / highest));
  }
  return image;
}

class Pairwise : public Training {
 protected:
  /// The fixed image shows `source` through `truth`, so that is the transform to find.
  void write_pair(const Image& moving, const Image& source, const Map& truth) {
    Image field = Image::filled(source.grid, 0, 3);
    for_each_place(source.grid, [&](Index voxel, const Vec3& at) {
      for (int c = 0; c < 3; ++c)
        field.values[3 * voxel + c] = static_cast<float>((truth(at) - at)[c]);
    });
    const ValueRange range = value_range(source);
    fixed_ = resample(source, Transform::displacement(field), source.grid, {.fill = range.low});
    tissue_above_ = range.low + 0.1F * (range.high - range.low);
    truth_ = truth;
    write_volume(folder / "f.nii", fixed_);
    write_volume(folder / "m.nii", moving);
  }

  /// Runs the command, and gives its mean error over the tissue, in voxels of the finest axis.
  double error_after(const Arguments& command, int status = 0) {
    const Arguments files = {"--moving", "m.nii",       "--fixed", "f.nii", "--out",
                             "out",      "--overwrite", "--gpu",   ""};
    EXPECT_TRUE(exits_with(run(command + files, here()), status));
    const Transform found = read_transform(folder / "out/transform.nii.gz");
    double total_mm = 0;
    double count = 0;
    for_each_place(fixed_.grid, [&](Index voxel, const Vec3& at) {
      if (fixed_.values[voxel] < tissue_above_) return;
      total_mm += length(found(at) - truth_(at));
      ++count;
    });
    const Vec3 spacing = fixed_.grid.spacing_mm();
    const double error = total_mm / count / std::min({spacing.x, spacing.y, spacing.z});
    RecordProperty(fmt::format("error_{}", ++runs_), fmt::format("{:.3f}", error));
    return error;
  }

  static Image abdomen(const std::string& modality) {
    return read_image(shared_folder() / "data/abdomen" / ("example_" + modality + "_sm.nii.gz"));
  }

  const Arguments register_pair = {"voxwarp", "register"};

 private:
  Image fixed_;
  float tissue_above_ = 0;
  Map truth_;
  int runs_ = 0;
};

TEST_F(Pairwise, RegisterRecoversAnAffineMapTheSameWayTwice) {
  write_pair(phantom(), phantom(), turn_and_shift({}, 15, {5, -4, 3}));
  const Arguments affine_only = register_pair + Arguments{"--set", "register.steps=0"};
  EXPECT_GT(error_after(affine_only + Arguments{"register.affine_steps=0"}, 3), 4);
  EXPECT_LT(error_after(affine_only), 0.2);
  const std::string first = read_file(folder / "out/transform.nii.gz");
  error_after(affine_only);
  EXPECT_TRUE(read_file(folder / "out/transform.nii.gz") == first);
}

TEST_F(Pairwise, RegisterFindsAScanWhoseHeaderPutsItFarAway) {
  const Vec3 away{300, -200, 100};
  Image moving = phantom();
  moving.grid.voxel_to_lps.offset = moving.grid.voxel_to_lps.offset + away;
  write_pair(moving, phantom(), Affine{});
  EXPECT_NEAR(error_after(register_pair), length(away) / 1.8, 0.2);
}

TEST_F(Pairwise, EachImageLossRecoversAShiftOfThreeVoxelsByDeformationAlone) {
  write_pair(phantom(), phantom(), Affine::translation({5.4, 0, 0}));
  for (const char* loss : {"lncc", "gncc", "gmi", "ssd", "mind"}) {
    EXPECT_LT(
        error_after(register_pair + Arguments{"--loss", loss, "--set", "register.affine_steps=0"}),
        0.5)
        << loss;
  }
}

TEST_F(Pairwise, GmiRecoversABendBetweenContrasts) {
  write_pair(with_folded_contrast(phantom()), phantom(), smooth_deformation(2.5, 60));
  const Arguments by_gmi = register_pair + Arguments{"--loss", "gmi"};
  EXPECT_GT(error_after(by_gmi + Arguments{"--stages", "rigid"}), 0.8);
  EXPECT_LT(error_after(by_gmi), 0.5);
}

TEST_F(Pairwise, RegisterRecoversABendWithEveryOptionChanged) {
  write_pair(phantom(), phantom(), smooth_deformation(2.5, 60));
  write_file(folder / "options.yaml", R"(
register:
  loss:
    image: [{name: lncc, kernel_size: 7}, {name: ssd, weight: 0.5}]
    regularization: {name: bending, weight: 2}
  intensity: minmax
  align: mass
  affine_steps: 10
  spacing: 1.9
  levels: 2
  steps: 60
  coarse_steps: 40
  detail_steps: 0
  step_size: 0.1
  blur: 0.8
  symmetric: false
)");
  EXPECT_LT(error_after(register_pair + Arguments{"--config", "options.yaml"}), 0.5);
}

TEST_F(Pairwise, RefiningImprovesAnUntrainedNetworkAtAnySpacing) {
  write_pair(phantom(), phantom(), smooth_deformation(2, 60));
  ASSERT_TRUE(exits_with(train("a", {"--set", "train.optimizer.learning_rate=0", "train.epochs=1",
                                     "dataset.image_shape=[11, 11, 11]"}),
                         0));
  const Arguments predict = {"predict", "--ckpt_path", "logs/a"};
  const double plain = error_after(predict);
  const double refined = error_after(predict + Arguments{"--refine", "30"});
  const double finer = error_after(predict + Arguments{"--refine", "30", "--refine_spacing", "2"});
  EXPECT_LT(refined, 0.7 * plain);
  EXPECT_LT(finer, refined);
}

TEST_F(Pairwise, AlignAffineServesTrainingAndPrediction) {
  write_pair(phantom(), phantom(), turn_and_shift({}, 12, {4, 3, -3}));
  write_file(folder / "pairs.csv", "fixed,moving\nf.nii,m.nii\n");
  ASSERT_TRUE(exits_with(
      train("a", {"--set", "dataset.fit=crop_or_pad", "dataset.align=affine", "dataset.spacing=5",
                  "dataset.train={pairs: pairs.csv, labeled: false}", "dataset.valid.dir=''",
                  "train.epochs=1", "train.optimizer.learning_rate=0",
                  "train.preprocess.data_augmentation=[]"}),
      0));
  EXPECT_LT(std::stod(metrics("a")[0].at("loss/image_lncc")), -0.9);
  EXPECT_LT(error_after({"predict", "--ckpt_path", "logs/a"}), 0.2);
}

TEST_F(Pairwise, BadOptionsAreNamed) {
  const auto with = [&](const Arguments& more) {
    return run(register_pair + Arguments{"--moving", "m", "--fixed", "f", "--out", "o"} + more,
               here());
  };
  EXPECT_TRUE(exits_with(with({"--loss", "dice"}), 2, {"lncc", "mind"}));
  EXPECT_TRUE(exits_with(with({"--set", "register.step=3"}), 2, {"did you mean steps"}));
  EXPECT_TRUE(
      exits_with(with({"--set", "register.loss.label.name=dice"}), 2, {"only for scoring"}));
}

/// In voxels, beyond the errors that were measured: they are rounded, and processors differ.
constexpr double kMargin = 0.02;

TEST_F(Pairwise, RegisterRecovers25MillimetresAnd15DegreesOfARealCt) {
  SKIP_WITHOUT_SHARED_DATA();
  const Image ct = abdomen("ct");
  write_pair(ct, ct, turn_and_shift(ct.grid.centre_lps(), 15, {16, -15, 12}));
  EXPECT_LT(error_after(register_pair), 0.06 + kMargin);
}

TEST_F(Pairwise, MindAndGmiRecoverADeformationOfARealMrWithItsContrastFolded) {
  SKIP_WITHOUT_SHARED_DATA();
  const Image mr = abdomen("mr");
  write_pair(with_folded_contrast(mr), mr, smooth_deformation(7, 160));
  EXPECT_GT(error_after(register_pair + Arguments{"--set", "register={steps: 0, affine_steps: 0}"}),
            2);
  EXPECT_LT(error_after(register_pair + Arguments{"--loss", "gmi"}), 0.45 + kMargin);
  EXPECT_LT(error_after(register_pair + Arguments{"--loss", "mind"}), 0.85 + kMargin);
  // Left to itself, it finds that lncc is misled here.
  EXPECT_LT(error_after(register_pair), 0.45 + kMargin);
  EXPECT_EQ(read_table(folder / "out/stages.csv").back().at("loss"), "gmi");
}

}  // namespace
}  // namespace voxwarp::test
