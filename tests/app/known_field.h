// Predictions whose field is given, so that every output has a closed form.
#pragma once

#include <gtest/gtest.h>

#include <atomic>

#include "app/prediction.h"
#include "data/io/volume_file.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/pipeline.h"
#include "tests/app/scans.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {

/// Works in a temporary folder, which holds m.nii and f.nii, and the labels ml.nii and fl.nii:
/// cubes of 10 voxels with the id 17, the moving one 5 voxels further along i.
class KnownField : public testing::Test {
 protected:
  KnownField() {
    std::filesystem::current_path(folder_.path());
    write_scans({{24, 20, 18}, {Matrix3::diagonal({1, 1, 3}), {}}});
  }
  void TearDown() override { std::filesystem::current_path(first_folder_); }

  void write_scans(const Grid& grid) {
    grid_ = grid;
    for (const std::string side : {"m", "f"}) {
      Image label = Image::filled(grid);
      fill_cube(label, {side == "m" ? 9 : 4, 5, 4}, 10, 17);
      write_volume(side + ".nii", label);
      write_volume(side + "l.nii", label, VolumeKind::label);
    }
  }

  /// With the flags of `predict` that name pairs and outputs. Returns the exit status.
  int predict(std::vector<std::string> arguments, int replicas = 1) {
    Flags flags("predict", "", std::move(arguments));
    const PredictionFlags pair_flags(flags);
    flags.parse("");
    Job job({.cpu_replicas = replicas});
    Registrar registrar = [this](const Pair& pair, const auto&) { return register_known(pair); };
    return predict_on_console(pair_flags.plan(),
                              {"known", identity_, [&](Device&) { return registrar; }}, job);
  }

  /// The pair m.nii and f.nii with their labels, into out/.
  int predict_pair(std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"--moving", "m.nii", "--fixed", "f.nii", "--moving_label", "ml.nii",
                               "--fixed_label", "fl.nii", "--out", "out"});
    return predict(std::move(more));
  }

  static double figure(const std::string& name, int row = 0) {
    return std::stod(read_table("out/metrics.csv").at(row).at(name));
  }

  /// In network voxels.
  std::function<Vec3(Vec3)> shift_at_ = [](Vec3) { return Vec3{5, 0, 0}; };
  /// By default the network's grids are the scans' own.
  std::optional<PairPlacement> placement_;
  std::string identity_ = "first";
  std::atomic<int> registered_ = 0;
  Grid grid_;
  CapturedLog log_;

 private:
  Registration register_known(const Pair& pair) {
    ++registered_;
    const PairPlacement grids =
        placement_.value_or(PairPlacement{pair.moving.image.grid, pair.fixed.image.grid});
    Image ddf = Image::filled(grids.fixed, 0, 3);
    for_each_voxel(ddf.grid, [&](Extent at, Vec3) {
      const Vec3 shift = shift_at_(Vec3::of(at));
      for (int axis = 0; axis < 3; ++axis) {
        ddf.at(at.i, at.j, at.k, axis) = static_cast<float>(shift[axis]);
      }
    });
    check_found_field(ddf, pair);
    return {starting_alignment(grids), displacement_between(std::move(ddf), grids.moving)};
  }

  std::filesystem::path first_folder_ = std::filesystem::current_path();
  TemporaryFolder folder_;
};

}  // namespace voxwarp::test
