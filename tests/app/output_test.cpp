#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "data/io/csv_file.h"
#include "data/io/masked_crc.h"
#include "deepreg/prediction_files.h"
#include "engine/checkpoint/safetensors.h"
#include "engine/training/run_folder.h"
#include "report/tensorboard.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

TEST(Csv, KeepsTextAsTextAndNumbersAsNumbers) {
  EXPECT_EQ(csv_line({"a", "", "-1.5e-3", "[0, 1]", "say \"x\"", "=1+1", " @x", "-2+3"}),
            "a,,-1.5e-3,\"[0, 1]\",\"say \"\"x\"\"\",'=1+1,' @x,'-2+3\n");
  EXPECT_EQ(csv_number(NAN), "");
  EXPECT_EQ(std::stof(csv_number(1.0F / 3)), 1.0F / 3);
}

TEST(MetricsFile, ReadsBackRowsThatLackAFigureInAnyColumn) {
  const TemporaryFolder folder;
  const std::vector<MetricsRow> rows{{1, 4, "train", 0.5, {{"first", 1}, {"last", 2}}},
                                     {1, 4, "valid", 0.25, {{"first", 3}}},
                                     {2, 8, "train", 0.5, {{"last", 4}}}};
  write_metrics(folder / "metrics.csv", rows, {"first", "last"});
  const std::vector<MetricsRow> read = read_metrics(folder / "metrics.csv", 2);
  ASSERT_EQ(read.size(), rows.size());
  for (std::size_t n = 0; n < rows.size(); ++n) EXPECT_EQ(read[n].metrics, rows[n].metrics) << n;
}

TEST(DeepRegTables, HoldTheStatisticsThatDeepRegGaveForTheSameScores) {
  const TemporaryFolder folder;
  const auto scored = [](double label, double dice, double tre) {
    return Metrics{{"label_index", label},
                   {"image_ssd", 0.10578134},
                   {"label_binary_dice", dice},
                   {"label_tre", tre}};
  };
  write_deepreg_tables(folder.path(),
                       {{{0, 1},
                         {scored(0, 0.16000003, 4.0725527), scored(1, 4.999975e-06, 8.73208),
                          scored(2, 9.9999e-06, 11.445408)}}});
  const fs::path theirs = source_folder() / "tests/reference/deepreg_run/test";
  for (const char* name : {"metrics.csv", "metrics_stats_per_label.csv"}) {
    EXPECT_EQ(read_file(folder / name), read_file(theirs / name));
  }
  const Table wanted = read_table(theirs / "metrics_stats_overall.csv");
  const Table got = read_table(folder / "metrics_stats_overall.csv");
  for (std::size_t row = 0; row < wanted.size(); ++row) {
    EXPECT_EQ(got.at(row).at(""), wanted[row].at(""));
    for (const char* column : {"image_ssd", "label_binary_dice", "label_tre"}) {
      EXPECT_NEAR(std::stod(got[row].at(column)), std::stod(wanted[row].at(column)), 1e-6);
    }
  }
}

Safetensors sample() {
  return {
      {{"b", {{2, 3}, {1, 2, 3, 4, 5, -6.5}}}, {"a/scalar", {{}, {7}}}, {"empty", {{0, 2}, {}}}},
      {{"config", "é: \"x\"\n"}}};
}

std::string file_with_header(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header +
         std::string(data_bytes, 0);
}

TEST(SafetensorsFile, RoundTrips) {
  const TemporaryFolder folder;
  write_safetensors(folder / "a", sample());
  const Safetensors read = read_safetensors(folder / "a", Checksum::required);
  EXPECT_EQ(read.arrays, sample().arrays);
  EXPECT_EQ(read.metadata, sample().metadata);
}

TEST(SafetensorsFile, ReadsWhatPythonWrote) {
  const fs::path path = source_folder() / "tests/reference/backbone_global.safetensors";
  EXPECT_EQ(read_safetensors(path).arrays.at("weight/dense.weight").dims,
            (std::vector<std::int64_t>{12, 216}));
  EXPECT_TRUE(fails_with([&] { read_safetensors(path, Checksum::required); }, {"no checksum"}));
}

TEST(SafetensorsFile, NoticesAnyChangedByteAndAnyCut) {
  const TemporaryFolder folder;
  write_safetensors(folder / "a", sample());
  const std::string whole = read_file(folder / "a");
  const auto is_refused = [&](const std::string& bytes) {
    write_file(folder / "b", bytes);
    return fails_with([&] { read_safetensors(folder / "b", Checksum::required); }, {"/b"});
  };
  for (std::size_t n = 0; n < whole.size(); ++n) {
    std::string changed = whole;
    changed[n] = static_cast<char>(changed[n] ^ (1 << n % 8));
    ASSERT_TRUE(is_refused(changed)) << n;
    ASSERT_TRUE(is_refused(whole.substr(0, n))) << n;
  }
  EXPECT_TRUE(is_refused(whole + "x"));
}

TEST(SafetensorsFile, RefusesAHeaderThatPromisesTooMuch) {
  const TemporaryFolder folder;
  const auto reading = [&](const char* dtype, const char* shape, const char* offsets) {
    write_file(
        folder / "a",
        file_with_header(fmt::format(R"({{"x":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})",
                                     dtype, shape, offsets),
                         4));
    return [&] { read_safetensors(folder / "a"); };
  };
  EXPECT_TRUE(fails_with(reading("F32", "[1000000000000]", "[0,4000000000000]"), {"cut short"}));
  EXPECT_TRUE(fails_with(reading("F32", "[4294967296,4294967296]", "[0,0]"), {"does not match"}));
  EXPECT_TRUE(fails_with(reading("F32", "[-1,-1]", "[0,4]"), {"lists of counts"}));
  EXPECT_TRUE(fails_with(reading("F32", "[1]", "[4,8]"), {"gap"}));
  EXPECT_TRUE(fails_with(reading("F32", "[[[1]]]", "[0,4]"), {"nested"}));
  EXPECT_TRUE(fails_with(reading("F16", "[2]", "[0,4]"), {"F16", "float32"}));
}

TEST(SafetensorsFile, AFailedWriteLeavesTheEarlierFile) {
  const TemporaryFolder folder;
  write_safetensors(folder / "a", sample());
  const Safetensors large{{{"x", {{4096}, std::vector<float>(4096)}}}};
  rlimit original{};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small{1024, original.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto outcome =
      fails_with<RunError>([&] { write_safetensors(folder / "a", large); }, {"/a", "too large"});
  setrlimit(RLIMIT_FSIZE, &original);
  EXPECT_TRUE(outcome);
  EXPECT_EQ(read_safetensors(folder / "a").arrays, sample().arrays);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

template <class Number>
Number number_at(const std::string& bytes, std::size_t at) {
  Number number{};
  std::memcpy(&number, &bytes.at(at), sizeof number);
  return number;
}

TEST(TensorBoard, ChecksumsAreMaskedCrc32c) {
  constexpr std::uint32_t kCheckValue = 0xe3069283;  // CRC-32C of the nine digits.
  EXPECT_EQ(masked_crc32c("123456789"), ((kCheckValue >> 15) | (kCheckValue << 17)) + 0xa282ead8);
}

TEST(TensorBoard, OpensItsFileOnFirstUseAndFramesEachEvent) {
  const TemporaryFolder folder;
  EventWriter writer(folder / "train");
  EXPECT_FALSE(fs::exists(folder / "train"));
  writer.scalar("loss", 0.5, 3);
  writer.histogram("weights", std::vector<float>{1, NAN, 1}, 3);
  writer.image("fixed", {2, 1, 1, {0, 255}}, 3);

  const std::string file = read_file(fs::directory_iterator(folder / "train")->path());
  std::vector<std::string> events;
  for (std::size_t at = 0; at < file.size(); at += 16 + events.back().size()) {
    ASSERT_EQ(number_at<std::uint32_t>(file, at + 8), masked_crc32c(file.substr(at, 8)));
    events.push_back(file.substr(at + 12, number_at<std::uint64_t>(file, at)));
    ASSERT_EQ(number_at<std::uint32_t>(file, at + 12 + events.back().size()),
              masked_crc32c(events.back()));
  }
  ASSERT_EQ(events.size(), 4);
  EXPECT_TRUE(events[0].ends_with("brain.Event:2"));
  // After the wall time: step 3, and a summary with one value that has a tag and a float.
  EXPECT_EQ(events[1].substr(9),
            std::string("\x10\x03\x2a\x0d\x0a\x0b\x0a\x04loss\x15\0\0\0\x3f", 17));
  EXPECT_EQ(number_at<double>(events[2], events[2].size() - 8), 2);
  EXPECT_TRUE(mentions(events[3], {"fixed", "PNG"}));
}

TEST(TensorBoard, AFailedWriteIsOneWarning) {
  const TemporaryFolder folder;
  write_file(folder / "train", "a file where the folder should be");
  const CapturedLog log;
  EventWriter writer(folder / "train");
  writer.scalar("loss", 1, 1);
  writer.scalar("loss", 1, 2);
  EXPECT_TRUE(mentions(log.text(), {"train", "Not a directory"}));
  EXPECT_EQ(log.text().find('\n'), log.text().size() - 1);
}

}  // namespace
}  // namespace voxwarp::test
