// The library as another program meets it.
#include <gtest/gtest.h>

#include <future>

#include "tests/engine/phantoms.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<float>;

fs::path checkpoint() { return source_folder() / "tests/end_to_end/formats/1.safetensors"; }

TEST(HostProgram, TwoThreadsGetTheBitsOfOneAfterTheOther) {
  const TemporaryFolder folder;
  const auto from_files_to_files = [&](int n) {
    const Pair made = balls(oblique({17 + 2 * n, 15, 13}), bent(1 + n));
    const fs::path own = folder / std::to_string(n);
    write_image(own / "f.nii.gz", made.fixed.image);
    write_image(own / "m.nrrd", made.moving.image);
    const Pair pair{.fixed = read_scan(own / "f.nii.gz"), .moving = read_scan(own / "m.nrrd")};
    const auto device = open_device({.threads = 2});
    const Transform predicted = Model::load(checkpoint(), *device).predict(pair);
    const Transform found =
        optimise(pair, predicted, {AffineStage{.steps = 4}, DeformableStage{.steps = 4}}, *device);
    write_transform(own / "t.nii.gz", found, pair.fixed.image.grid);
    return read_transform(own / "t.nii.gz").as_field(pair.fixed.image.grid).values;
  };
  // Together first, so that whatever is set up on first use is raced for.
  std::future<Values> other = std::async(std::launch::async, from_files_to_files, 1);
  const std::array together{from_files_to_files(0), other.get()};
  for (const int n : {0, 1}) {
    EXPECT_GT(std::ranges::max(together[n]), 0.5);
    EXPECT_TRUE(from_files_to_files(n) == together[n]) << n;
  }
}

TEST(HostProgram, KeepsItsDenormalsAndGetsTheMessages) {
  std::string messages;
  const LogSink before = set_log_sink([&](Severity, const std::string& text) { messages += text; });
  const Image blank = Image::filled(oblique({9, 8, 7}));
  const Pair pair{.fixed = {"a", blank}, .moving = {"b", blank}};
  optimise(pair, register_pair(pair, *open_device()), {DeformableStage{.is_adaptive = false}},
           *open_device());
  set_log_sink(before);
  EXPECT_TRUE(mentions(messages, {"b to a: the field is zero"}));
  const volatile float tiny = 1e-39F;
  EXPECT_GT(tiny / 2, 0);
  EXPECT_TRUE(fails_with([] { read_image("absent.nii"); }, {"absent.nii"}));
  EXPECT_TRUE(fails_with([] { open_device({.gpu = 999}); }, {}));
}

class Library : public testing::Test {
 protected:
  Library() {
    const Pair made = balls(oblique({25, 23, 21}), bent(2));
    for (const auto& [scan, name] : {std::pair{&made.fixed, "f"}, {&made.moving, "m"}}) {
      Image label = scan->image;
      for (float& value : label.values) value = std::floor(value / 2);
      write_image(folder / (std::string(name) + ".nii"), scan->image);
      write_label(folder / (std::string(name) + "l.nii"), label);
    }
    pair = {.fixed = read_scan(folder / "f.nii"), .moving = read_scan(folder / "m.nii")};
    pair.fixed.label = read_label(folder / "fl.nii");
    pair.moving.label = read_label(folder / "ml.nii");
  }

  void run_on_pair(const Arguments& command) const {
    const Arguments files{"--fixed",       "f.nii",  "--moving",       "m.nii",
                          "--fixed_label", "fl.nii", "--moving_label", "ml.nii",
                          "--gpu",         "",       "--out",          "out"};
    ASSERT_TRUE(exits_with(run(command + files, {folder.path()}), 0));
  }

  TemporaryFolder folder;
  Pair pair;
};

TEST_F(Library, PredictsWarpsAndScoresAsTheProgramDoes) {
  run_on_pair({"predict", "--ckpt_path", checkpoint()});
  const auto device = open_device();
  const Transform transform = Model::load(checkpoint(), *device).predict(pair);
  write_transform(folder / "t.nii.gz", transform, pair.fixed.image.grid);
  EXPECT_TRUE(read_file(folder / "t.nii.gz") == read_file(folder / "out/transform.nii.gz"));

  const Image theirs = read_image(folder / "out/warped_image.nii.gz");
  const Image ours = resample(pair.moving.image, transform, theirs.grid);
  for (std::size_t n = 0; n < ours.values.size(); ++n)
    ASSERT_NEAR(ours.values[n], theirs.values[n], 1e-3);

  const Scores scores = score(pair, transform);
  const Table rows = read_table(folder / "out/metrics.csv");
  ASSERT_EQ(rows.size(), scores.labels.size());
  for (const auto& row : rows) {
    for (const char* name : {"dice", "hd95_mm"}) {
      EXPECT_NEAR(scores.labels.at(std::stoi(row.at("label"))).at(name), std::stod(row.at(name)),
                  1e-6);
    }
    EXPECT_NEAR(scores["correlation"], std::stod(row.at("correlation")), 1e-8);
  }
  EXPECT_TRUE(std::isnan(scores["tre_mm"]));
}

TEST_F(Library, TheExamplesBuildAgainstAnInstalledPrefixAndRegisterAndTrain) {
  fs::copy(source_folder() / "examples/cpp", folder / "example");
  for (const Arguments& arguments :
       std::vector<Arguments>{{"--install", program_folder().parent_path(), "--component",
                               "library", "--prefix", folder / "prefix"},
                              {"-S", "example", "-B", "build", "-G", "Ninja",
                               std::string("-DCMAKE_CXX_COMPILER=") + VOXWARP_CXX,
                               "-DCMAKE_PREFIX_PATH=" + (folder / "prefix").string()},
                              {"--build", "build"}}) {
    const ProcessResult result = run(Arguments{VOXWARP_CMAKE} + arguments, {folder.path()});
    ASSERT_TRUE(exits_with(result, 0)) << result.out;
  }
  ASSERT_TRUE(exits_with(
      run({folder / "build/register_pair", "f.nii", "m.nii", "t.nii.gz"}, {folder.path()}), 0));
  const ProcessResult trained = run({folder / "build/train_in_memory"}, {folder.path()});
  ASSERT_TRUE(exits_with(trained, 0));
  const auto dice = [&](const std::string& when) {
    return std::stod(trained.out.substr(trained.out.find(when) + when.size()));
  };
  EXPECT_GT(dice("after: "), std::max(0.85, dice("before: ") + 0.05));
  run_on_pair({"voxwarp", "register"});
  EXPECT_TRUE(read_file(folder / "t.nii.gz") == read_file(folder / "out/transform.nii.gz"));
}

}  // namespace
}  // namespace voxwarp::test
