// No command loses an input, or leaves a result that is out of date.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "data/dataset/sample_data.h"
#include "tests/end_to_end/training.h"
#include "tests/support/messages.h"
#include "voxwarp/transform.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

class EarlierResults : public Training {
 protected:
  EarlierResults() {
    for (int n = 0; n < 4; ++n) {
      const Image scan = make_phantom(n, 0).image;
      write_image(folder / fmt::format("s{}.nii", n), resample(scan, {}, coarsened(scan.grid, 15)));
    }
  }

  ProcessResult voxwarp(const Arguments& arguments) const {
    return run(Arguments{"voxwarp"} + arguments + Arguments{"--gpu", "", "--out", "out"}, here());
  }

  /// Whether --resume leaves the one pair as it is.
  bool keeps_pair(const std::string& moving, const Arguments& more = {}) const {
    write_file(folder / "pairs.csv", "fixed,moving\ns0.nii," + moving + "\n");
    const ProcessResult result = voxwarp(
        Arguments{"register", "--pairs", "pairs.csv", "--stages", "rigid", "--resume"} + more);
    EXPECT_TRUE(exits_with(result, 0));
    return mentions(result.err, {"1 of 1 pairs are complete"});
  }

  /// Changes a byte near the end, and neither the size nor the time.
  void tamper_with(const fs::path& name) const {
    const auto time = last_write_time(folder / name);
    std::string bytes = read_file(folder / name);
    bytes[bytes.size() - 16] ^= 1;
    write_file(folder / name, bytes);
    last_write_time(folder / name, time);
  }

  std::map<fs::path, std::string> results() const {
    std::map<fs::path, std::string> files;
    for (const fs::path& file : fs::recursive_directory_iterator(folder / "out")) {
      // A template that fails keeps its rounds, for --resume.
      if (is_regular_file(file) && !mentions(file.string(), {"/.rounds/"}))
        files[file] = read_file(file);
    }
    return files;
  }
};

TEST_F(EarlierResults, AFirstTransformAmongThemIsNotReplaced) {
  const Arguments pair{"register", "--moving", "s1.nii", "--fixed", "s0.nii", "--stages", "rigid"};
  ASSERT_TRUE(exits_with(voxwarp(pair), 0));
  fs::create_symlink(folder / "out/affine.tfm", folder / "link.tfm");
  const auto before = results();
  for (const char* initial : {"out/affine.tfm", "out/transform.nii.gz", "link.tfm"}) {
    for (const char* flag : {"--resume", "--overwrite"}) {
      EXPECT_TRUE(exits_with(voxwarp(pair + Arguments{"--initial", initial, flag}), 2,
                             {"would replace the input"}));
    }
  }
  EXPECT_TRUE(results() == before);
}

TEST_F(EarlierResults, ResumingRedoesAPairWhoseDataOutputFillOrBuildDiffers) {
  write_file(folder / "m.mhd",
             "NDims = 3\nDimSize = 15 15 15\nElementSpacing = 4 4 4\nElementType = MET_FLOAT\n"
             "ElementDataFile = m.raw\n");
  write_file(folder / "m.raw", read_file(folder / "s1.nii").substr(352));
  EXPECT_FALSE(keeps_pair("m.mhd"));
  EXPECT_TRUE(keeps_pair("m.mhd"));
  for (const char* file : {"m.raw", "out/pair_0/transform.nii.gz", "out/pair_0/affine.tfm"}) {
    tamper_with(file);
    EXPECT_FALSE(keeps_pair("m.mhd")) << file;
  }
  auto record = nlohmann::json::parse(read_file(folder / "out/pair_0/.result.json"));
  record["build"] = "voxwarp 0.1.0";
  write_file(folder / "out/pair_0/.result.json", record.dump());
  EXPECT_FALSE(keeps_pair("m.mhd"));
  EXPECT_FALSE(keeps_pair("m.mhd", {"--fill", "7"}));
  EXPECT_TRUE(keeps_pair("m.mhd", {"--fill", "7"}));
}

TEST_F(EarlierResults, ATemplateAndItsTransformsAreReplacedTogetherOrNotAtAll) {
  const Arguments rigidly{"--stages", "rigid", "--overwrite"};
  ASSERT_TRUE(
      exits_with(voxwarp(Arguments{"template", "s0.nii", "s1.nii", "s2.nii"} + rigidly), 0));
  write_file(folder / "out/notes/mine.txt", "kept");
  const auto before = results();
  // Room for the template, and none for a transform.
  const auto blocks = 2 * file_size(folder / "out/template.nii.gz") / 512;
  EXPECT_TRUE(exits_with(run({"sh", "-c", fmt::format("ulimit -f {}; exec \"$@\"", blocks), "sh",
                              program_folder() / "voxwarp", "template", "s0.nii", "s3.nii",
                              "--stages", "rigid", "--overwrite", "--gpu", "", "--out", "out"},
                             here()),
                         1, {"File too large"}));
  EXPECT_TRUE(results() == before);

  EXPECT_TRUE(
      exits_with(voxwarp(Arguments{"template", "s0.nii", "out/s2/warped_image.nii.gz"} + rigidly),
                 2, {"would replace the input"}));
  ASSERT_TRUE(exits_with(voxwarp(Arguments{"template", "s0.nii", "s3.nii"} + rigidly), 0));
  EXPECT_FALSE(exists(folder / "out/s1")) << "it led from the earlier template";
  EXPECT_TRUE(exists(folder / "out/s3/transform.nii.gz"));
  EXPECT_TRUE(exists(folder / "out/notes/mine.txt"));
}

TEST_F(EarlierResults, ResumingATemplateReplacesNothingElseAndNoticesWhatIsMissing) {
  const Arguments mean{"template", "s0.nii", "s1.nii", "--stages", "rigid", "--resume"};
  ASSERT_TRUE(exits_with(
      voxwarp({"register", "--moving", "s1.nii", "--fixed", "s0.nii", "--stages", "rigid"}), 0));
  const auto before = results();
  EXPECT_TRUE(exits_with(voxwarp(mean), 2, {"earlier results", "--overwrite"}));
  EXPECT_TRUE(results() == before);

  fs::remove_all(folder / "out");
  ASSERT_TRUE(exits_with(voxwarp(mean), 0));
  EXPECT_TRUE(exits_with(voxwarp(mean), 0, {"complete already"}));
  fs::remove(folder / "out/s1/transform.nii.gz");
  EXPECT_TRUE(exits_with(voxwarp(mean), 2, {"lacks files", "--overwrite"}));
}

TEST_F(EarlierResults, AnInterruptedTemplateIsKeptAndResumesToTheSameBytes) {
  const Arguments mean{"template", "s0.nii", "s1.nii", "s2.nii"};
  ASSERT_TRUE(exits_with(voxwarp(mean), 0));
  const std::string unbroken = read_file(folder / "out/s1/transform.nii.gz");
  fs::remove_all(folder / "out");
  // No file of this size can be written, so it ends after its linear rounds.
  EXPECT_TRUE(exits_with(
      run(Arguments{"sh", "-c", "ulimit -f 2; exec \"$@\"", "sh", program_folder() / "voxwarp"} +
              mean + Arguments{"--gpu", "", "--out", "out"},
          here()),
      1));
  EXPECT_TRUE(exits_with(voxwarp(mean), 2, {"interrupted", "--resume"}));
  ASSERT_TRUE(exits_with(voxwarp(mean + Arguments{"--resume"}), 0));
  EXPECT_TRUE(read_file(folder / "out/s1/transform.nii.gz") == unbroken);
}

TEST_F(EarlierResults, ATemplateRefusesThemBeforeItsWorkAndAdvisesItsOwnFlags) {
  write_file(folder / "out/report.html", "");
  const ProcessResult result = voxwarp({"template", "s0.nii", "s1.nii"});
  EXPECT_TRUE(exits_with(result, 2, {"report.html", "--overwrite"}));
  EXPECT_FALSE(mentions(result.err, {"--resume"}));
  EXPECT_EQ(results().size(), 1);
}

}  // namespace
}  // namespace voxwarp::test
