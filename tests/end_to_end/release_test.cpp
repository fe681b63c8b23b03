// Holds the programs to what version 0.1.0 did, as release/record stored it. Later versions may add
// flags, keys, files and columns. These tests only run the programs, so they pass on 0.1.0 too.
#include <fmt/format.h>
#include <xxhash.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;
using Row = Table::value_type;

/// The smallest spacing of the two scans.
constexpr double kVoxelMm = 3.8;

fs::path release_folder() { return source_folder() / "tests/end_to_end/release"; }
fs::path recorded(const fs::path& name) { return release_folder() / "recorded" / name; }

Arguments lines_of(const std::string& text) {
  Arguments lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Arguments words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// With one space around each word, as versions of CLI11 wrap and align differently.
std::string evenly_spaced(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::ranges::replace(text, ';', ' ');
  std::string spaced = " ";
  for (const std::string& word : words_of(text)) {
    // A flag may come to take more values than one.
    if (word != "...") spaced += word + " ";
  }
  return spaced;
}

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return text.empty() || *end != '\0' ? std::nullopt : std::optional(number);
}

void expect_holds(const YAML::Node& now, const YAML::Node& released, const std::string& key) {
  ASSERT_TRUE(now.IsDefined()) << key;
  ASSERT_EQ(now.Type(), released.Type()) << key;
  if (released.IsMap()) {
    for (const auto& entry : released) {
      const std::string& name = entry.first.Scalar();
      expect_holds(now[name], entry.second, fmt::format("{}.{}", key, name));
    }
  } else if (released.IsSequence()) {
    ASSERT_EQ(now.size(), released.size()) << key;
    for (std::size_t n = 0; n < now.size(); ++n) expect_holds(now[n], released[n], key);
  } else if (number_in(released.Scalar())) {
    EXPECT_EQ(number_in(now.Scalar()), number_in(released.Scalar())) << key;
  } else {
    EXPECT_EQ(now.Scalar(), released.Scalar()) << key;
  }
}

/// An unpacked NIfTI-1 file.
struct Nifti {
  static constexpr std::size_t kVoxelsAt = 352;

  explicit Nifti(const fs::path& path) : bytes(run({"gzip", "-dc", path}).out) {}

  /// The sizes, the intent and the type of the voxels.
  std::string layout() const { return bytes.substr(40, 34); }
  std::vector<float> sform() const { return floats(280, 12); }
  std::vector<float> voxels() const { return floats(kVoxelsAt, (bytes.size() - kVoxelsAt) / 4); }

  std::vector<float> floats(std::size_t offset, std::size_t count) const {
    std::vector<float> values(count);
    std::memcpy(values.data(), &bytes.at(offset), count * sizeof(float));
    return values;
  }

  std::string bytes;
};

struct Difference {
  double largest = 0;
  double mean = 0;
};

Difference difference(const std::vector<float>& a, const std::vector<float>& b) {
  Difference found;
  for (std::size_t n = 0; n < a.size(); ++n) {
    const double apart = std::abs(a[n] - b.at(n));
    if (!(apart <= found.largest)) found.largest = std::isnan(apart) ? HUGE_VAL : apart;
    found.mean += apart / static_cast<double>(a.size());
  }
  return found;
}

/// Works in a copy of release/inputs.
class Release : public testing::Test {
 protected:
  /// Is given the same row of a table as it is and as it was.
  using RowCheck = std::function<void(const Row& now, const Row& released)>;

  Release() {
    fs::copy(release_folder() / "inputs", folder.path());
    fs::copy(release_folder() / "../formats/1.safetensors", folder.path());
  }

  /// Runs the case's lines of commands.txt, and returns what the last one reported.
  std::string run_case(const std::string& name, const Arguments& more = {}) const {
    ProcessResult result{.status = -1};
    for (const std::string& line : lines_of(read_file(release_folder() / "commands.txt"))) {
      if (!line.starts_with(name + " ")) continue;
      result = run(words_of("voxwarp" + line.substr(name.size())) + more, {folder.path()});
      EXPECT_TRUE(exits_with(result, 0)) << line;
    }
    EXPECT_NE(result.status, -1) << "there is no case " << name;
    return result.err;
  }

  fs::path out(const fs::path& name = {}) const { return folder / "out" / name; }

  /// The case's files are all there, its tables begin with the same columns and have as many rows,
  /// and its config has the same values.
  void expect_outputs(const std::string& name, const RowCheck& check_row) const {
    std::set<std::string> written;
    for (const auto& entry : fs::recursive_directory_iterator(out())) {
      const std::string file = entry.path().lexically_relative(out());
      const std::size_t events = file.find("tfevents");
      written.insert(events == std::string::npos ? file : file.substr(0, events) + "tfevents");
    }
    for (const std::string& file : lines_of(read_file(recorded(name + ".txt")))) {
      SCOPED_TRACE(file);
      ASSERT_TRUE(written.contains(file));
      const fs::path released = recorded(name) / file;
      if (file.ends_with(".yaml")) {
        expect_holds(YAML::LoadFile(out(file)), YAML::LoadFile(released), "");
      } else if (file.ends_with(".csv")) {
        expect_table(out(file), released, check_row);
      }
    }
  }

  static void expect_table(const fs::path& now, const fs::path& released, const RowCheck& check) {
    const std::string header = lines_of(read_file(released)).at(0);
    ASSERT_EQ((lines_of(read_file(now)).at(0) + ",").substr(0, header.size() + 1), header + ",");
    const Table rows = read_table(now);
    const Table released_rows = read_table(released);
    ASSERT_EQ(rows.size(), released_rows.size());
    for (std::size_t n = 0; n < rows.size(); ++n) check(rows[n], released_rows[n]);
  }

  /// Every cell but the timings. The bound is relative for numbers above 1.
  static RowCheck within(double bound) {
    return [bound](const Row& now, const Row& released) {
      for (const auto& [column, cell] : released) {
        if (column == "seconds") continue;
        const std::optional<double> was = number_in(cell);
        if (!was || !std::isfinite(*was)) {
          EXPECT_EQ(now.at(column), cell) << column;
          continue;
        }
        EXPECT_NEAR(number_in(now.at(column)).value_or(NAN), *was,
                    bound * std::max(1.0, std::abs(*was)))
            << column;
      }
    };
  }

  Difference volume_difference(const std::string& name, const std::string& volume) const {
    const Nifti now(out(volume + ".nii.gz"));
    const Nifti released(recorded(name) / (volume + ".nii.gz"));
    EXPECT_EQ(now.layout(), released.layout()) << volume;
    EXPECT_LT(difference(now.sform(), released.sform()).largest, 1e-4) << volume;
    return difference(now.voxels(), released.voxels());
  }

  void expect_same_labels(const std::string& name, const std::string& volume) const {
    const Nifti now(out(volume + ".nii.gz"));
    const Nifti released(recorded(name) / (volume + ".nii.gz"));
    EXPECT_EQ(now.layout(), released.layout());
    EXPECT_TRUE(now.bytes.substr(Nifti::kVoxelsAt) == released.bytes.substr(Nifti::kVoxelsAt));
  }

  TemporaryFolder folder;
};

TEST_F(Release, EveryCommandAndFlagKeepsItsHelp) {
  for (const auto& file : fs::directory_iterator(recorded("help"))) {
    const std::string command = file.path().stem();
    const ProcessResult result =
        run(command == "voxwarp" ? Arguments{command, "--help"}
                                 : Arguments{"voxwarp", command, "--help"});
    ASSERT_TRUE(exits_with(result, 0));
    const std::string help = evenly_spaced(result.out);
    for (const std::string& line : lines_of(read_file(file))) {
      // Headings, which CLI11 words.
      if (line == "Options:" || line == "Positionals:") continue;
      EXPECT_NE(help.find(evenly_spaced(line)), std::string::npos) << command << ": " << line;
    }
  }
}

// Another processor rounds differently. To see how far that moves each result, the release was run
// again with the scans' grids turned by 2e-7 radians. A network's field, its inverse and five steps
// of refinement moved by 1e-5 voxel, and their tables by 1e-5.

TEST_F(Release, PredictsTheSameFieldAndInverse) {
  run_case("predict");
  expect_outputs("predict", within(1e-4));
  EXPECT_LT(volume_difference("predict", "transform").largest, 1e-4 * kVoxelMm);
  // The inverse is iterated until it is this close.
  EXPECT_LT(volume_difference("predict", "inverse_transform").largest, 1e-3 * kVoxelMm);
  EXPECT_LT(volume_difference("predict", "jacobian").largest, 1e-4);
  // Neighbouring voxels differ by up to 500.
  EXPECT_LT(volume_difference("predict", "warped_image").largest, 500 * 1e-4);
  expect_same_labels("predict", "warped_label");
}

// Adam divides by the gradient's size, which magnifies rounding where that is small.
TEST_F(Release, RefinesToTheSameField) {
  run_case("refine");
  expect_outputs("refine", within(1e-3));
  EXPECT_LT(volume_difference("refine", "transform").largest, 1e-3 * kVoxelMm);
}

TEST_F(Release, PredictsASplitWithDeepRegsFiles) {
  run_case("split");
  expect_outputs("split", within(1e-4));
}

TEST_F(Release, WarpsImagesLabelsAndPointsAlike) {
  run_case("warp");
  expect_outputs("warp", within(1e-4));
  EXPECT_LT(volume_difference("warp", "image").largest, 500 * 1e-4);
  expect_same_labels("warp", "label");
}

// Hundreds of Adam's steps do not settle: the same turn moved the field by 0.03 voxel on average,
// and the landmark error by 0.1 mm. So the scores must be no worse, give or take twice that.
void expect_no_worse(const Row& now, const Row& released) {
  if (!released.contains("dice")) return;
  const auto change = [&](const char* column) {
    return std::stod(now.at(column)) - std::stod(released.at(column));
  };
  for (const char* column : {"dice_before", "tre_before_mm", "correlation_before"}) {
    EXPECT_NEAR(change(column), 0, 1e-4) << column;
  }
  EXPECT_LT(change("tre_mm"), 0.2);
  // Three voxels of the smallest label.
  EXPECT_GT(change("dice"), -0.04);
  EXPECT_GT(change("correlation"), -0.002);
  EXPECT_LE(change("folded_percent"), 0);
}

TEST_F(Release, RegistersToNearlyTheSameField) {
  run_case("register");
  expect_outputs("register", expect_no_worse);
  EXPECT_LT(volume_difference("register", "transform").mean, 0.06 * kVoxelMm);

  run_case("register", {"--overwrite", "--config", "register_defaults.yaml"});
  expect_outputs("register", expect_no_worse);
}

TEST_F(Release, RegistersNoWorseWithMindOrAnAffineMapAlone) {
  for (const char* name : {"register_mind", "register_affine"}) {
    SCOPED_TRACE(name);
    fs::remove_all(out());
    run_case(name);
    expect_outputs(name, expect_no_worse);
  }
}

/// Over the numbered folders in `runs`.
Row mean_row(const fs::path& runs, int count, std::size_t label) {
  std::map<std::string, double> sums;
  for (int n = 0; n < count; ++n) {
    const Table rows = read_table(runs / std::to_string(n) / "metrics.csv");
    for (const auto& [column, cell] : rows.at(label)) sums[column] += number_in(cell).value_or(0);
  }
  Row mean;
  for (const auto& [column, sum] : sums) mean[column] = std::to_string(sum / count);
  return mean;
}

// In these few steps, the step size's fourth digit moves the Dice of a small label by 0.05.
TEST_F(Release, RegistersNoWorseWithOtherOptionsOnAverage) {
  constexpr int kRuns = 16;
  run_case("register_options");
  expect_outputs("register_options", [](const Row&, const Row&) {});
  fs::create_directory(folder / "runs");
  for (int n = 0; n < kRuns; ++n) {
    fs::remove_all(out());
    run_case("register_options", {"--set", fmt::format("register.step_size={}", 0.1 + 1e-4 * n)});
    fs::rename(out(), folder / "runs" / std::to_string(n));
  }
  const Table released = read_table(recorded("register_options") / "metrics.csv");
  for (std::size_t label = 0; label < 4; ++label)
    expect_no_worse(mean_row(folder / "runs", kRuns, label), released.at(label));
}

// With gmi, rounding alone moves the release's own Dice on this pair by 0.07. So the means of
// several runs are compared, whose step sizes differ in the fourth digit.
TEST_F(Release, RegistersNoWorseWithGmiOnAverage) {
  run_case("register_gmi");
  expect_outputs("register_gmi", [](const Row&, const Row&) {});
  for (std::size_t label = 0; label < 4; ++label) {
    expect_no_worse(mean_row(out(), 8, label), mean_row(recorded("register_gmi"), 8, label));
  }
}

TEST_F(Release, RegisterRecognisesWhatItRegisteredWithTheSameSettings) {
  for (const std::string name :
       {"register", "register_mind", "register_affine", "register_options"}) {
    fs::remove_all(out());
    run_case(name);
    const std::string digest = lines_of(read_file(recorded(name + ".method"))).at(0);
    const fs::path record = out(name == "register" ? ".result.json" : "pair_0/.result.json");
    EXPECT_NE(read_file(record).find(digest), std::string::npos) << name;
  }
}

class ReleasedConfig : public Release, public testing::WithParamInterface<const char*> {};

// Each run has one step, so its training row depends on the first weights, the preprocessing, the
// augmentation and the losses. What follows the step turns on the signs of tiny gradients.
TEST_P(ReleasedConfig, ResolvesAndTrainsAlike) {
  const std::string name = GetParam();
  const auto same_first_losses = [](const Row& now, Row released) {
    if (released["split"] != "train") return;
    std::erase_if(released, [](const auto& cell) { return cell.first.starts_with("metric/"); });
    within(1e-4)(now, released);
  };
  run_case(name);
  expect_outputs(name, same_first_losses);

  // The resolved config names every key.
  fs::remove_all(out());
  write_file(folder / (name + ".yaml"), read_file(recorded(name) / "run/config.yaml"));
  run_case(name);
  expect_outputs(name, same_first_losses);
}

INSTANTIATE_TEST_SUITE_P(Release, ReleasedConfig,
                         testing::Values("pyramid", "local", "unet", "voxelmorph", "global",
                                         "conditional"),
                         [](const auto& test) { return test.param; });

TEST_F(Release, ARunThatItStoppedInMidEpochResumesToTheSameLoss) {
  fs::copy(recorded("stopped"), out(), fs::copy_options::recursive);
  const std::string log = run_case("unbroken");
  EXPECT_NE(log.find("continuing from"), std::string::npos) << log;
  for (const char* warning : {"config differs", "data files have changed", "metrics.csv"}) {
    EXPECT_EQ(log.find(warning), std::string::npos) << log;
  }
  expect_table(out("run/metrics.csv"), recorded("unbroken/run/metrics.csv"), within(1e-4));
}

/// What the release stored to recognise the first row of pairs.csv, with `--save warped_label`. It
/// depends on where the files are and when they were written, so it cannot be recorded.
std::string request_digest(const fs::path& folder) {
  std::string text = "false false true false false 0 false false  ";
  for (const char* scan : {"moving", "fixed"}) {
    for (const char* ending : {".nii.gz", "_label.nii.gz", "_mask.nii.gz", ".csv"}) {
      const fs::path file = fs::canonical(folder / (std::string(scan) + ending));
      text += fmt::format("\n{} {} {}", file.string(), fs::file_size(file),
                          fs::last_write_time(file).time_since_epoch().count());
    }
  }
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

TEST_F(Release, PairsThatItLeftHalfDoneAreCompleted) {
  fs::copy(recorded("half_done"), out(), fs::copy_options::recursive);
  auto record = nlohmann::json::parse(read_file(out("there/.result.json")));
  record["request_digest"] = request_digest(folder.path());
  write_file(out("there/.result.json"), record.dump());

  run_case("pairs");
  EXPECT_EQ(read_file(out("there/.result.json")), record.dump()) << "the pair was done again";
  expect_outputs("pairs", within(1e-4));
}

}  // namespace
}  // namespace voxwarp::test
