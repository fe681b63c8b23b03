// The slices here are encoded by hand, in both little-endian syntaxes.
#include <fmt/core.h>

#include <map>

#include "data/io/input_set.h"
#include "data/io/volume_file.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

std::string number(std::size_t value, int bytes = 2) {
  std::string text;
  for (int n = 0; n < bytes; ++n) text += static_cast<char>(value >> (8 * n));
  return text;
}

// From a tag to its two letters of type, followed by its value.
using Tags = std::map<std::uint32_t, std::string>;

constexpr std::uint32_t kUndefined = 0xffffffff;
constexpr std::uint32_t kSeries = 0x0020000e;
constexpr std::uint32_t kPosition = 0x00200032;
constexpr std::uint32_t kOrientation = 0x00200037;
constexpr std::uint32_t kPixels = 0x7fe00010;
constexpr const char* kCtImage = "UI1.2.840.10008.5.1.4.1.1.2";

// One item in a sequence, both of undefined length.
std::string sequence_of(const std::string& item) {
  const auto mark = [](int element, std::size_t length) {
    return number(0xfffe) + number(element) + number(length, 4);
  };
  return "SQ" + mark(0xe000, kUndefined) + item + mark(0xe00d, 0) + mark(0xe0dd, 0);
}

std::string encoded(const Tags& tags, bool is_explicit = true) {
  std::string bytes;
  for (const auto& [tag, content] : tags) {
    const std::string type = content.substr(0, 2);
    std::string value = content.substr(2);
    if (value.size() % 2 == 1) value += type == "UI" ? '\0' : ' ';
    const bool is_long = !is_explicit || type == "OW" || type == "SQ";
    bytes += number(tag >> 16) + number(tag);
    if (is_explicit) bytes += type + (is_long ? number(0) : "");
    bytes += number(type == "SQ" ? kUndefined : value.size(), is_long ? 4 : 2);
    bytes += value;
  }
  return bytes;
}

// Three columns and two rows of a coronal CT slice, holding 2 (first + n) - 1000.
Tags slice(double y, int first = 0, double z = 30) {
  std::string pixels = "OW";
  for (int n = 0; n < 6; ++n) pixels += number(first + n);
  return {{0x00080016, kCtImage},
          {0x00080018, fmt::format("UI1.2.3.{}", first)},
          {0x00080060, "CSCT"},
          {0x0008103e, "LOJane's head"},
          {0x00100010, "PNDoe^Jane"},
          {kSeries, "UI1.2.3"},
          {kPosition, fmt::format("DS10\\{}\\{}", y, z)},
          {kOrientation, R"(DS1\0\0\0\0\-1)"},
          {0x00280002, "US" + number(1)},
          {0x00280004, "CSMONOCHROME2"},
          {0x00280010, "US" + number(2)},
          {0x00280011, "US" + number(3)},
          {0x00280030, R"(DS0.5\0.75)"},
          {0x00280100, "US" + number(16)},
          {0x00280101, "US" + number(16)},
          {0x00280102, "US" + number(15)},
          {0x00280103, "US" + number(0)},
          {0x00281052, "DS-1000"},
          {0x00281053, "DS2"},
          {kPixels, pixels}};
}

class Dicom : public testing::Test {
 protected:
  void save(const std::string& name, Tags tags, bool is_explicit = true) const {
    // A position inside a sequence is some other image's.
    tags[0x00081140] = sequence_of(encoded({{kPosition, R"(DS9\9\9)"}}, is_explicit));
    const std::string meta =
        encoded({{0x00020002, tags[0x00080016]},
                 {0x00020010, is_explicit ? "UI1.2.840.10008.1.2.1" : "UI1.2.840.10008.1.2"}});
    test::write_file(folder / name, std::string(128, '\0') + "DICM" +
                                        encoded({{0x00020000, "UL" + number(meta.size(), 4)}}) +
                                        meta + encoded(tags, is_explicit));
  }

  // Named against their order in space.
  void SetUp() override {
    save("c", slice(-4, 0), /*is_explicit=*/false);
    save("B.DCM", slice(-2, 6));
    save("a.ima", slice(0, 12));
  }

  testing::AssertionResult is_refused(std::initializer_list<std::string_view> parts) const {
    const auto read = [&] { read_image(folder.path()); };
    if (test::fails_with(read, {"Jane"})) return testing::AssertionFailure() << "names the patient";
    return test::fails_with(read, parts);
  }

  const test::TemporaryFolder folder;
};

TEST_F(Dicom, Monochrome1ChangesNoValue) {
  const Image plain = read_image(folder.path());
  Tags tags = slice(-2, 6);
  tags[0x00280004] = "CSMONOCHROME1";
  save("B.DCM", tags);
  EXPECT_TRUE(test::same_volume(read_image(folder.path()), plain));
}

TEST_F(Dicom, AFoldersDigestFollowsItsSlicesAlone) {
  const std::string before = digest_of_files(folder.path());
  test::write_file(folder / "notes.txt", "no slice");
  EXPECT_EQ(digest_of_files(folder.path()), before);
  save("B.DCM", slice(-2, 7));
  EXPECT_NE(digest_of_files(folder.path()), before);
}

/// An enhanced MR file with a frame at each of `ys`, whose pixels are 0 to 5 and whose slope is y
/// + 5.
Tags enhanced(const std::vector<double>& ys) {
  Tags tags = slice(0);
  const auto group = [&](std::uint32_t tag) {
    return sequence_of(encoded({{tag, tags.extract(tag).mapped()}}));
  };
  tags[0x52009229] =
      sequence_of(encoded({{0x00209116, group(kOrientation)}, {0x00289110, group(0x00280030)}}));
  for (const std::uint32_t tag : {kPosition, 0x00281052U, 0x00281053U}) tags.erase(tag);
  std::string frames = "SQ";
  std::string pixels = "OW";
  for (const double& y : ys) {
    const std::string item = sequence_of(encoded(
        {{0x00209113, sequence_of(encoded({{kPosition, fmt::format("DS10\\{}\\30", y)}}))},
         {0x00289145,
          sequence_of(encoded({{0x00281052, "DS1"}, {0x00281053, fmt::format("DS{}", y + 5)}}))}}));
    frames += item.substr(2, item.size() - (&y == &ys.back() ? 2 : 10));
    pixels += tags[kPixels].substr(2);
  }
  tags[0x00080016] = "UI1.2.840.10008.5.1.4.1.1.4.1";
  tags[0x00280008] = fmt::format("IS{}", ys.size());
  tags[0x52009230] = frames;
  tags[kPixels] = pixels;
  return tags;
}

TEST_F(Dicom, TheFramesOfAnEnhancedFileLieAtTheirOwnPositionsWithTheirOwnSlopes) {
  save("more/interleaved.dcm", enhanced({0, -4, -2}));
  const Image image = read_image(folder / "more/interleaved.dcm");
  EXPECT_EQ(image.grid.voxel_to_lps({2, 1, 1}), (Vec3{11.5, -2, 29.5}));
  EXPECT_EQ((std::vector{image.at(2, 1, 0), image.at(2, 1, 1), image.at(2, 1, 2)}),
            (std::vector<float>{6, 16, 26}));

  const auto refused = [&](const Tags& tags, std::string_view part) {
    save("more/bad.dcm", tags);
    return test::fails_with([&] { read_image(folder / "more/bad.dcm"); }, {part});
  };
  EXPECT_TRUE(refused(enhanced({0, 0, 2, 2}), "a time series"));
  EXPECT_TRUE(refused(enhanced({0, 2, 6, 8}), "missing"));
  Tags cine = enhanced({0, 2});
  cine.erase(0x52009230);
  EXPECT_TRUE(refused(cine, "frames in time are no volume"));
}

TEST_F(Dicom, SlicesAreStackedByPositionAmongOtherFiles) {
  test::write_file(folder / "notes.txt", "scanned twice");
  test::write_file(folder / "._a.ima", "a resource fork");
  save("report.dcm", {{0x00080016, "UI1.2.840.10008.5.1.4.1.1.88.11"}, {kSeries, "UI1.2.9"}});
  Image expected{{{3, 2, 3}, {{{{{0.75, 0, 0}, {0, 0, -0.5}, {0, 2, 0}}}}, {10, -4, 30}}}};
  for (int n = 0; n < 18; ++n) expected.values.push_back(static_cast<float>(2 * n - 1000));
  EXPECT_TRUE(is_dicom_folder(folder.path()));
  const Image volume = read_image(folder.path());
  EXPECT_TRUE(test::same_volume(volume, expected));
  for (const char* name : {"out.nii", "out.nrrd", "out.mha"}) {
    write_volume(folder / name, volume);
    EXPECT_FALSE(test::mentions(test::read_file(folder / name), {"Jane"}));
  }
}

TEST_F(Dicom, EachSliceHasItsOwnSlope) {
  Tags tags = slice(-2, 6);
  tags[0x00281053] = "DS0.25";
  save("B.DCM", tags);
  EXPECT_EQ(read_image(folder.path()).at(0, 0, 1), -998.5);
}

TEST_F(Dicom, ATiltedGantryGivesAShearedGrid) {
  save("B.DCM", slice(-2, 6, 30.5));
  save("a.ima", slice(0, 12, 31));
  EXPECT_EQ(read_image(folder.path()).grid.voxel_to_lps.linear.columns[2], (Vec3{0, 2, 0.5}));
}

TEST_F(Dicom, SeveralSeries) {
  Tags other = slice(2);
  other[kSeries] = "UI1.2.4";
  save("d", other);
  EXPECT_TRUE(
      is_refused({"2 DICOM series", "3 slices, from B.DCM", "from d", "folder of its own"}));
}

TEST_F(Dicom, AMissingSliceAnywhereInAShortOrLongSeries) {
  save("e", slice(4));
  EXPECT_TRUE(is_refused({"missing", "a.ima and e are 4 mm apart, and others 2 mm"}));
  for (int n = 3; n < 40; ++n) save(fmt::format("f{}", n), slice(2 * n));
  EXPECT_TRUE(is_refused({"missing", "a.ima and e"}));
}

TEST_F(Dicom, ATimeSeries) {
  save("d", slice(0));
  EXPECT_TRUE(is_refused({"a.ima and d", "time series"}));
}

TEST_F(Dicom, SlicesThatDoNotBelong) {
  const auto with = [&](std::uint32_t tag, const std::string& content) {
    Tags tags = slice(2);
    tags[tag] = content;
    save("d", tags);
  };
  with(kOrientation, R"(DS1\0\0\0\1\0)");
  EXPECT_TRUE(is_refused({"d is not parallel", "localisers"}));
  with(kPosition, "DS");
  EXPECT_TRUE(is_refused({"d does not say where"}));
  with(0x00280030, R"(DS1\1)");
  EXPECT_TRUE(is_refused({"d differs", "pixel spacing"}));
  with(0x00080008, R"(CSORIGINAL\PRIMARY\M\MOSAIC)");
  EXPECT_TRUE(is_refused({"mosaic", "dcm2niix"}));
  with(0x00280002, "US" + number(3));
  EXPECT_TRUE(is_refused({"d is a colour image"}));
  with(0x00280010, "US" + number(30000));
  EXPECT_TRUE(is_refused({"d is cut short"}));
}

TEST_F(Dicom, TheLastSliceCutAnywhereIsNotPassedOver) {
  const std::string bytes = test::read_file(folder / "a.ima");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    test::write_file(folder / "a.ima", bytes.substr(0, size));
    ASSERT_TRUE(is_refused({"a.ima"})) << size;
  }
}

TEST_F(Dicom, OneSliceOrAnEmptyFolderIsNoVolume) {
  EXPECT_TRUE(test::fails_with([&] { read_image(folder / "c"); }, {"one DICOM slice", "folder"}));
  test::write_file(folder / "empty/notes.txt", "none");
  EXPECT_FALSE(is_dicom_folder(folder / "empty"));
  EXPECT_TRUE(test::fails_with([&] { read_image(folder / "empty"); }, {"no DICOM slices"}));
}

}  // namespace
}  // namespace voxwarp
