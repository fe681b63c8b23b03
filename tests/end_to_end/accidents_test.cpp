// The accidents of a cluster, and flags and files that would otherwise be misread in silence.
#include <csignal>

#include "data/dataset/sample_data.h"
#include "tests/end_to_end/training.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

class Accidents : public Training {
 protected:
  Accidents() {
    for (int n = 0; n < 4; ++n) write_image(scan(n), make_phantom(3, n).image);
  }

  fs::path scan(int n) const { return folder / ("scans/images/" + std::to_string(n) + ".nii"); }
  ProcessResult shell(const std::string& line) const {
    return run({"sh", "-c", "PATH=" + program_folder().string() + ":$PATH; " + line}, here());
  }

  const Arguments own_scans = {"--resume", "--set", "dataset.train={dir: scans, labeled: false}",
                               "dataset.valid.dir=''"};
  const Arguments endless = own_scans + Arguments{"dataset.cache_mb=0", "train.epochs=1000000",
                                                  "train.save_period=1000000"};
};

TEST_F(Accidents, AHangUpAClosedPipeAndAVanishedScanEachSave) {
  for (const int signal : {SIGHUP, SIGPIPE, 0}) {
    const std::string name = std::to_string(signal);
    Process training(command(name, endless), here());
    ASSERT_TRUE(training.wait_until([&] { return exists(run_folder(name) / "metrics.csv"); }));
    signal != 0 ? training.send(signal) : fs::rename(folder / "scans", folder / "unmounted");
    EXPECT_TRUE(exits_with(training.wait(), signal != 0 ? 128 + signal : 2, {"saved", "--resume"}));
    EXPECT_TRUE(exists(saved(name, "latest"))) << signal;
  }
}

TEST_F(Accidents, AFinishedRunIsLeftAsItIs) {
  ASSERT_TRUE(exits_with(train("a", own_scans), 0));
  const auto contents = [&] {
    std::map<fs::path, std::string> files;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(run_folder("a"))) {
      if (file.is_regular_file()) files[file] = read_file(file);
    }
    return files;
  };
  const auto before = contents();
  EXPECT_TRUE(exits_with(train("a", own_scans + Arguments{"train.optimizer.learning_rate=1"}), 0,
                         {"nothing left to train"}));
  EXPECT_TRUE(contents() == before);
}

TEST_F(Accidents, ChangedVoxelsAndAChangedAlignmentAreRefusedOnResume) {
  const Arguments cropped = own_scans + Arguments{"dataset.fit=crop_or_pad"};
  ASSERT_TRUE(exits_with(train("a", cropped), 0));
  write_image(scan(2), make_phantom(4, 2).image);
  EXPECT_TRUE(
      exits_with(train("a", cropped + Arguments{"train.epochs=5"}), 2, {"changed: ", "2.nii"}));
  EXPECT_TRUE(exits_with(train("a", cropped + Arguments{"train.epochs=6", "dataset.align=mass"}), 2,
                         {"dataset.align was"}));
}

TEST_F(Accidents, AFailedWriteOfTheOutputIsAFailure) {
  EXPECT_TRUE(exits_with(shell("voxwarp init scans >/dev/full"), 1, {"cannot write"}));
}

TEST_F(Accidents, WhatWouldPassUnnoticedIsSaid) {
  EXPECT_TRUE(exits_with(train("../elsewhere", {"--seed", "1", "--seed", "2"}), 0,
                         {"leads out of --log_dir", "--seed takes one value"}));
  EXPECT_TRUE(
      exits_with(train("a", {"--set", "dataset.intensity={name: window, low: 1e6, high: 2e6}"}), 2,
                 {"blank"}));
  write_file(folder / "pasted.yaml", "train:\n  epochs:\u00a05\n");
  EXPECT_TRUE(
      exits_with(train("a", {"--config", "pasted.yaml"}), 2, {"pasted.yaml:2", "no-break space"}));
}

TEST_F(Accidents, LetterCaseAndLineEndsChangeNoConfigAndARowOfTotalsIsNoPoint) {
  const std::string pair =
      "voxwarp register --fixed scans/images/0.nii --moving scans/images/1.nii --stages rigid";
  write_file(folder / "clean.yaml", "register:\n  align: mass\n  loss: {image: {name: gncc}}\n");
  write_file(folder / "typed.yaml", "register:\r  align: Mass\r  loss: {image: {name: GNCC}}\r");
  ASSERT_TRUE(
      exits_with(shell(pair + " -c clean.yaml -o a && " + pair + " -c typed.yaml -o b"), 0));
  EXPECT_EQ(read_file(folder / "a/affine.tfm"), read_file(folder / "b/affine.tfm"));

  write_file(folder / "p.csv", "name,x,y,z\na,1,2,3\nb,0.5,-4,1\nc,2,2,2\nTotal,3.5,0,6\n");
  EXPECT_TRUE(exits_with(shell("voxwarp warp --points p.csv -t a/affine.tfm"), 0));
  EXPECT_EQ(read_table(folder / "warped_points.csv").size(), 3);
  write_file(folder / "p.csv", "x,y,z\n1,2,3\n0.5,-4,1\n2,2,2\n3.5,0,6\n");
  EXPECT_TRUE(
      exits_with(shell("voxwarp warp --points p.csv -t a/affine.tfm"), 2, {"p.csv", "totals"}));
}

TEST_F(Accidents, NoLibraryPrintsAroundOurMessage) {
  write_file(folder / "bad.mnc", "\x89HDF\r\n\x1a\n" + std::string(3000, 'x'));
  write_file(folder / "bad.mha", "NDims = 3\nDimSize = 4 4\nElementDataFile = LOCAL\n");
  for (const std::string name : {"bad.mnc", "bad.mha"}) {
    const ProcessResult result = shell("voxwarp warp -t none.tfm -i " + name);
    EXPECT_TRUE(exits_with(result, 2, {name}));
    EXPECT_TRUE(result.err.starts_with("error: ") && result.out.empty()) << result.err;
  }
}

TEST_F(Accidents, APairThatCannotBeRightIsNamed) {
  const Arguments command = {"voxwarp", "register",    "--gpu", "", "--stages",
                             "rigid",   "--overwrite", "--out", "o"};
  Image other = read_image(scan(1));
  other.grid.voxel_to_lps =
      Affine{Matrix3::diagonal(Vec3::all(1e-3)), {900, 0, 0}} * other.grid.voxel_to_lps;
  write_image(folder / "metres.nii", other);
  const Arguments fixed = command + Arguments{"--fixed", scan(0)};
  EXPECT_TRUE(exits_with(run(fixed + Arguments{"--moving", "metres.nii"}, here()), 3,
                         {"right units", "has failed"}));
  EXPECT_TRUE(
      exits_with(run(fixed + Arguments{"--moving", scan(1), "--moving_mask", "metres.nii"}, here()),
                 2, {"metres.nii lies", "mm away"}));
  write_file(folder / "pairs.csv", "id,fixed,moving\na\x1b[2J,f.nii,m.nii\n");
  EXPECT_TRUE(exits_with(run(command + Arguments{"--pairs", "pairs.csv"}, here()), 2, {"U+001B"}));
}

}  // namespace
}  // namespace voxwarp::test
