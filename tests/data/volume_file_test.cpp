#include <hdf5.h>
#include <png.h>
#include <sys/resource.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/cpu/threads.h"
#include "data/io/formats/formats.h"
#include "data/io/volume_file.h"
#include "data/picture.h"
#include "data/transform/files/transform_file.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"
#include "voxwarp/transform.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using test::fails_with;
using test::same_volume;

const std::vector<std::string> kWrittenNames = {"a.nii", "a.nii.gz", "a.nrrd", "a.mha"};

class VolumeFile : public testing::Test {
 protected:
  testing::AssertionResult is_refused(const std::string& name, const std::string& content,
                                      std::initializer_list<std::string_view> parts) const {
    test::write_file(folder / name, content);
    return fails_with([&] { read_image(folder / name); }, parts);
  }

  Image as_label(const std::vector<float>& values, int channels = 1) const {
    const int voxels = static_cast<int>(values.size()) / channels;
    write_volume(folder / "label.nii", {{{voxels, 1, 1}, {}}, channels, values});
    return read_label(folder / "label.nii");
  }

  const test::TemporaryFolder folder;
  const test::CapturedLog log;
  const Image image = test::noise_volume(test::oblique_grid({7, 6, 5}));
};

TEST_F(VolumeFile, ItkReadsWhatIsWritten) {
  for (const std::string& name : kWrittenNames) {
    write_volume(folder / name, image);
    test::run_itk("copy", {folder / name, folder / "itk.nii"});
    EXPECT_TRUE(same_volume(read_image(folder / "itk.nii"), image)) << name;
  }
  EXPECT_EQ(log.text(), "");
}

TEST_F(VolumeFile, WhatItkWritesIsRead) {
  write_volume(folder / "a.nii", image);
  for (const char* name : {"b.nii.gz", "b.hdr", "b.nrrd", "b.nhdr", "b.mha", "b.mhd"}) {
    test::run_itk("copy", {folder / "a.nii", folder / name});
    EXPECT_TRUE(same_volume(read_image(folder / name), image)) << name;
  }
  // ITK puts its LPS coordinates into MINC's RAS world unchanged.
  test::run_itk("copy", {folder / "a.nii", folder / "b.mnc"});
  Image minc = read_image(folder / "b.mnc");
  minc.grid.voxel_to_lps = kRasToLps * minc.grid.voxel_to_lps;
  EXPECT_TRUE(same_volume(minc, image));
}

TEST_F(VolumeFile, StacksAndShearedGridsSurvive) {
  Image stack = test::noise_volume(image.grid, 4);
  stack.grid.voxel_to_lps.linear.columns[2].x += 0.7;
  for (const std::string& name : kWrittenNames) {
    write_volume(folder / "new/folder" / name, stack);
    EXPECT_TRUE(same_volume(read_volume(folder / "new/folder" / name), stack)) << name;
  }
}

TEST_F(VolumeFile, NrrdTellsAStackFromAField) {
  const Image three = test::noise_volume(image.grid, 3);
  write_label(folder / "stack.nrrd", three);
  write_transform(folder / "field.nrrd", Transform::displacement(three), three.grid);
  EXPECT_NE(test::read_file(folder / "stack.nrrd").find("kinds: list domain"), std::string::npos);
  EXPECT_NE(test::read_file(folder / "field.nrrd").find("kinds: vector domain"), std::string::npos);
}

TEST_F(VolumeFile, AnyLetterCaseAndALongPathGiveOneFile) {
  const fs::path deep = folder / std::string(200, 'a') / std::string(200, 'b');
  for (const char* name : {"100%d.MHA", "b.Nrrd"}) {
    write_volume(deep / name, image);
    EXPECT_TRUE(same_volume(read_image(deep / name), image)) << name;
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(deep), {}), 2);
}

TEST_F(VolumeFile, ManyBlocksCompressAlikeOnAnyNumberOfThreads) {
  const Image large = test::noise_volume(test::oblique_grid({101, 90, 80}));
  cpu::use_threads(1);
  write_volume(folder / "one.nii.gz", large);
  cpu::use_threads(3);
  write_volume(folder / "three.nii.gz", large);
  EXPECT_TRUE(test::read_file(folder / "one.nii.gz") == test::read_file(folder / "three.nii.gz"));
  EXPECT_TRUE(same_volume(read_image(folder / "one.nii.gz"), large));
  EXPECT_EQ(std::system(("gzip -t '" + (folder / "one.nii.gz").string() + "'").c_str()), 0);
}

TEST_F(VolumeFile, LabelsGetTheSmallestTypeThatHoldsThem) {
  const std::vector<std::pair<float, std::uintmax_t>> widths = {
      {200, 1}, {-1, 2}, {256, 2}, {60'000, 2}, {1 << 24, 4}, {0.5, 4}};
  for (const auto& [id, width] : widths) {
    const Image label{{{2, 1, 1}, {}}, 1, {0, id}};
    for (const std::string& name : kWrittenNames) {
      write_volume(folder / name, label, VolumeKind::label);
      EXPECT_TRUE(same_volume(read_label(folder / name), label)) << name;
    }
    EXPECT_EQ(fs::file_size(folder / "a.nii"), 352 + 2 * width) << id;
  }
}

TEST_F(VolumeFile, LabelsAreIdsOrMasks) {
  EXPECT_EQ(label_ids(as_label({0, 53.001F, 16.998F})), (std::vector<LabelId>{17, 53}));
  EXPECT_TRUE(is_label_map(as_label({0, 0.99999F})));
  EXPECT_EQ(as_label({-1e-6F, 0.3F, 1.00001F, 0}, 2).values, (std::vector<float>{0, 0.3F, 1, 0}));
  EXPECT_TRUE(fails_with([&] { as_label({0, 1.5F, 2}); }, {"label.nii", "nearest neighbour"}));
  EXPECT_TRUE(fails_with([&] { as_label({0, 255}, 2); }, {"stack of 2", "0 to 255"}));
  EXPECT_EQ(label_ids(as_label({0, 1e9, 3})), (std::vector<LabelId>{3, 1'000'000'000}));
  EXPECT_TRUE(fails_with([&] { as_label({0, 1e30F}); }, {"below 2^63"}));
  std::vector<float> ramp(5000);
  std::iota(ramp.begin(), ramp.end(), 0);
  EXPECT_TRUE(fails_with([&] { as_label(ramp); }, {"4999 different ids", "4096"}));
}

TEST_F(VolumeFile, AFailedWriteLeavesTheEarlierFileAndNothingElse) {
  for (const std::string& name : kWrittenNames) write_volume(folder / name, image);
  const Image larger = test::noise_volume(image.grid, 9);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{2000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const std::string& name : kWrittenNames) {
    setrlimit(RLIMIT_FSIZE, &small);
    const auto failed =
        fails_with<RunError>([&] { write_volume(folder / name, larger); }, {name, "too large"});
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_TRUE(failed);
    EXPECT_TRUE(same_volume(read_image(folder / name), image));
  }
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(fails_with([&] { write_volume(folder / "a.png", image); }, {"a.png", ".nii.gz"}));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 4);
}

TEST_F(VolumeFile, MissingEmptyAndForeignFilesAreNamed) {
  EXPECT_TRUE(fails_with([&] { read_image(folder / "no.nii"); }, {"no.nii does not exist"}));
  fs::create_symlink(folder / "gone", folder / "link.nii");
  EXPECT_TRUE(fails_with([&] { read_image(folder / "link.nii"); }, {"link.nii is a link"}));
  EXPECT_TRUE(is_refused("a.nii", "", {"a.nii is empty"}));
  EXPECT_TRUE(is_refused("a.bmp", "picture", {"a.bmp", ".nrrd"}));
  for (const char* name : {"a.nii", "a.hdr", "a.nrrd", "a.mha", "a.mnc", "a.mgz", "a.h5", "a.dcm",
                           "a.png", "a.jpg", "a.tif"}) {
    EXPECT_TRUE(is_refused(name, "<html>" + std::string(600, ' ') + "Sign in</html>\n", {name}));
  }
}

TEST_F(VolumeFile, HalfCopiedFilesAreRefused) {
  write_volume(folder / "a.nii", image);
  write_volume(folder / "plain.mha", image);
  for (const char* name : {"b.nrrd", "b.mha", "b.mnc"})
    test::run_itk("copy", {folder / "a.nii", folder / name});
  for (const char* name : {"b.nrrd", "b.mha", "b.mnc", "plain.mha"}) {
    const std::string bytes = test::read_file(folder / name);
    for (const std::size_t size : {std::size_t{90}, bytes.size() / 2, bytes.size() - 40}) {
      EXPECT_TRUE(is_refused(name, bytes.substr(0, size), {name})) << name << " cut to " << size;
    }
  }
}

TEST_F(VolumeFile, AFlippedBitInCompressedValuesIsNoticed) {
  write_volume(folder / "a.nii", image);
  for (const char* name : {"b.nii.gz", "b.nrrd", "b.mha"}) {
    test::run_itk("copy", {folder / "a.nii", folder / name});
    std::string bytes = test::read_file(folder / name);
    bytes[bytes.size() - 100] ^= 1;
    EXPECT_TRUE(is_refused(name, bytes, {name, "damaged"}));
  }
}

TEST_F(VolumeFile, TextHeadersInOtherSpacesOrdersAndLetterCases) {
  const Image expected{{{2, 1, 1}, {Matrix3::diagonal({-2, -3, 4}), {-5, -6, 7}}}, 1, {258, 772}};
  test::write_file(
      folder / "a.NRRD",
      "NRRD0004\ntype: short\ndimension: 3\nspace: right-anterior-superior\nsizes: 2 1 1\n"
      "space directions: (2,0,0) (0,3,0) (0,0,4)\nspace origin: (5,6,7)\n"
      "endian: big\nencoding: raw\n\n\1\2\3\4");
  EXPECT_TRUE(same_volume(read_image(folder / "a.NRRD"), expected));
  test::write_file(
      folder / "a.MHA",
      "ObjectType = Image\r\nNDims = 4\r\nDimSize = 2 1 1 1\r\nElementSpacing = 2 3 4 1\r\n"
      "TransformMatrix = -1 0 0 0 0 -1 0 0 0 0 1 0 0 0 0 1\r\nOffset = -5 -6 7 0\r\n"
      "ElementByteOrderMSB = True\r\nElementType = MET_SHORT\r\nElementDataFile = "
      "LOCAL\r\n\1\2\3\4");
  EXPECT_TRUE(same_volume(read_image(folder / "a.MHA"), expected));
}

TEST_F(VolumeFile, TextHeadersThatPromiseTooMuchOrMakeNoSense) {
  const std::string nrrd = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 1600 1600 1600\n";
  EXPECT_TRUE(is_refused("a.nrrd", nrrd + "encoding: raw\n\nxx", {"less than its header"}));
  EXPECT_TRUE(is_refused("a.nrrd", nrrd + "encoding: bzip2\n\nxx", {"bzip2", "gzip"}));
  EXPECT_TRUE(
      is_refused("a.nhdr", nrrd + "encoding: raw\ndata file: a.raw\n", {"a.raw does not exist"}));
  EXPECT_TRUE(is_refused("a.nrrd", nrrd + "patient: Jane\n\n", {"cannot read the header of"}));
  EXPECT_FALSE(is_refused("a.nrrd", nrrd + "patient: Jane\n\n", {"Jane"}));
  const auto meta = [](const std::string& fields) {
    return "ObjectType = Image\nNDims = 3\nElementType = MET_UCHAR\n" + fields +
           "\nElementDataFile = a.raw\n";
  };
  test::write_file(folder / "a.raw", "xx");
  EXPECT_TRUE(is_refused("a.mhd", meta("DimSize = 1600 1600 1600"), {"less than its header"}));
  EXPECT_TRUE(is_refused("a.mhd", meta("DimSize = 40000 1 1"), {"40000x1x1", "limits"}));
  EXPECT_TRUE(is_refused("a.mhd", meta("DimSize = 2 1 1\nTransformMatrix = 1 0 0 1 0 0 0 0 1"),
                         {"no usable geometry"}));
}

// netCDF 4.9 would refuse the whole file from memory, and can crash on the damaged counts.
TEST_F(VolumeFile, AMinc1HeaderIsCheckedAgainstTheSizeOfItsFile) {
  const auto words = [](std::initializer_list<int> numbers) {
    std::string bytes;
    for (const int n : numbers)
      bytes += {'\0', '\0', static_cast<char>(n >> 8), static_cast<char>(n)};
    return bytes;
  };
  std::string whole = "CDF\1" + words({0, 10, 1, 4}) + "axis" + words({8, 12, 1, 4}) + "note" +
                      words({2, 3000}) + std::string(3000, 'x') + words({11, 1, 4}) + "data" +
                      words({1, 0, 0, 0, 1, 8});
  whole += words({static_cast<int>(whole.size()) + 4}) + "12345678";
  test::write_file(folder / "a.mnc", whole);
  EXPECT_EQ(minc_version(folder / "a.mnc"), 1);
  EXPECT_TRUE(is_refused("a.mnc", whole.substr(0, whole.size() - 4), {"cut short"}));
  for (const std::size_t count_at : {12, 32, 48}) {
    std::string damaged = whole;
    damaged[count_at] = 4;
    EXPECT_TRUE(is_refused("a.mnc", damaged, {"cut short or damaged"})) << count_at;
  }
}

TEST_F(VolumeFile, MghWithoutGeometryIsCoronal) {
  std::string bytes(284, '\0');
  bytes[3] = bytes[11] = bytes[15] = bytes[19] = 1;
  bytes[7] = 2;
  bytes[23] = 4;
  test::write_file(folder / "a.mgh", bytes + "\1\2\3\4");
  const Image volume = read_image(folder / "a.mgh");
  EXPECT_EQ(to_string(volume.grid), "2x1x1 voxels of 1 x 1 x 1 mm, LIA");
  EXPECT_EQ(volume.values, (std::vector<float>{258, 772}));
}

TEST_F(VolumeFile, Hdf5DatasetsHaveNumpysOrderOfAxes) {
  const fs::path path = folder / "images.h5";
  std::vector<short> numbers(48);
  std::iota(numbers.begin(), numbers.end(), 0);
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
  const auto add = [&](const char* name, const std::vector<hsize_t>& sizes, bool with_values) {
    const hid_t space = H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr);
    const hid_t set =
        H5Dcreate2(file, name, H5T_STD_I16BE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (with_values) H5Dwrite(set, H5T_NATIVE_SHORT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data());
    H5Dclose(set);
    H5Sclose(space);
  };
  add("stack", {2, 3, 4, 2}, true);
  add("flat", {6, 8}, true);
  add("hollow", {1600, 1600, 1600}, false);
  H5Gclose(H5Gcreate2(file, "group", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  H5Fclose(file);

  EXPECT_EQ(list_h5_datasets(path), (std::vector<std::string>{"flat", "hollow", "stack"}));
  const Image stack = read_volume({path, "stack"});
  EXPECT_EQ(to_string(stack.grid), "2x3x4 voxels of 1 x 1 x 1 mm, RAS");
  EXPECT_EQ(stack.at(1, 0, 2, 1), 24 + 4 + 1);
  EXPECT_TRUE(fails_with([&] { read_volume({path, "flat"}); }, {"images.h5:flat", "2 axes"}));
  EXPECT_TRUE(fails_with([&] { read_volume({path, "hollow"}); }, {"no values"}));
  EXPECT_TRUE(fails_with([&] { read_volume({path, "other"}); }, {"no dataset \"other\""}));
  EXPECT_TRUE(fails_with([&] { read_volume(path); }, {"3 datasets"}));
}

TEST_F(VolumeFile, AHostsHdf5ErrorHandlerIsNeitherCalledNorLost) {
  H5E_auto2_t earlier = nullptr;
  void* earlier_data = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &earlier, &earlier_data);
  int calls = 0;
  H5Eset_auto2(
      H5E_DEFAULT, [](hid_t, void* count) { return ++*static_cast<int*>(count); }, &calls);
  EXPECT_TRUE(is_refused("a.h5", "not HDF5", {"cannot be opened"}));
  EXPECT_EQ(calls, 0);
  EXPECT_LT(H5Fopen((folder / "a.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), 0);
  EXPECT_EQ(calls, 1);
  H5Eset_auto2(H5E_DEFAULT, earlier, earlier_data);
}

TEST_F(VolumeFile, NamesOfVolumes) {
  EXPECT_EQ(volume_name("scans/Case 1.v2.NII.GZ"), "Case 1.v2");
  EXPECT_EQ(volume_name("a.hdr"), "a");
  for (const char* name : {"a.img", "a.raw", "a.json", "._a.nii", "a.dcm", "a.h5", "a.nii.bak"}) {
    EXPECT_FALSE(volume_name(name)) << name;
  }
}

TEST_F(VolumeFile, PngsHoldTheirPixels) {
  const Picture picture{2, 1, 3, {1, 2, 3, 250, 251, 252}};
  write_png(folder / "a.png", picture);
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  ASSERT_TRUE(png_image_begin_read_from_file(&png, (folder / "a.png").c_str()));
  std::vector<std::uint8_t> pixels(PNG_IMAGE_SIZE(png));
  ASSERT_TRUE(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr));
  EXPECT_EQ(png.width, 2U);
  EXPECT_EQ(pixels, picture.pixels);
}

void expect_as_described(const Image& volume, const nlohmann::json& facts) {
  const auto shape = facts["shape"].get<std::vector<int>>();
  EXPECT_EQ(volume.extent(), (Extent{shape[0], shape[1], shape[2]}));
  EXPECT_EQ(volume.channels, std::reduce(shape.begin() + 3, shape.end(), 1, std::multiplies()));
  const Affine to_ras = kRasToLps * volume.grid.voxel_to_lps;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column) {
      EXPECT_NEAR((column < 3 ? to_ras.linear.columns[column] : to_ras.offset)[row],
                  facts["voxel_to_ras"][row][column].get<double>(), 1e-4);
    }
  }
  const double mean = std::accumulate(volume.values.begin(), volume.values.end(), 0.0) /
                      static_cast<double>(volume.values.size());
  EXPECT_NEAR(mean / facts["mean"].get<double>(), 1, 1e-5);
  EXPECT_NEAR(value_range(volume).high / facts["max"].get<double>(), 1, 1e-5);
}

TEST_F(VolumeFile, FilesFromOtherProgramsReadAsNibabelAndSimpleItkReadThem) {
  SKIP_WITHOUT_SHARED_DATA();
  const fs::path formats = test::shared_folder() / "data/formats";
  const auto expected = nlohmann::json::parse(test::read_file(formats / "expected.json"));
  EXPECT_GE(expected.size(), 21U);
  for (const auto& entry : expected.items()) {
    SCOPED_TRACE(entry.key());
    expect_as_described(read_volume(formats / entry.key()), entry.value());
  }
  // The list leaves this one out. These are nibabel's figures.
  expect_as_described(read_image(formats / "nibabel/small.mnc"),
                      {{"shape", {29, 28, 18}},
                       {"voxel_to_ras", {{7, 0, 0, -98}, {0, 8, 0, -134}, {0, 0, 9, -72}}},
                       {"mean", 31.2128},
                       {"max", 92.87691}});
  const Image truth = read_image(formats / "dicom2nifti/mr_series_ground_truth.nii.gz");
  const Image series = read_image(formats / "dicom2nifti/mr_series");
  EXPECT_TRUE(same_volume(resample(series, {}, truth.grid, {Interpolation::nearest}), truth));
  EXPECT_TRUE(
      fails_with([&] { read_image(formats / "pynrrd/BallBinary30x30x30_bz2.nrrd"); }, {"bzip2"}));
}

TEST_F(VolumeFile, Minc1IsReadAsNibabelReadsItUnlessCutShort) {
  SKIP_WITHOUT_SHARED_DATA();
  const fs::path path = test::shared_folder() / "data/formats/nibabel/tiny.mnc";
  const std::string bytes = test::read_file(path);
  for (const std::size_t size : {std::size_t{200}, bytes.size() - 4}) {
    EXPECT_TRUE(is_refused("cut.mnc", bytes.substr(0, size), {"cut.mnc is cut short"}));
  }
  if (fails_with([&] { read_image(path); }, {"mincconvert"})) GTEST_SKIP() << "ITK has no MINC 1";
  expect_as_described(read_image(path),
                      {{"shape", {20, 20, 10}},
                       {"voxel_to_ras", {{2, 0, 0, -20}, {0, 2, 0, -20}, {0, 0, 2, -10}}},
                       {"mean", 0.6060282},
                       {"max", 0.7490196}});
}

TEST_F(VolumeFile, ANrrdsSpaceAndUnitsApplyToItsOriginAndItsVectors) {
  const auto save = [&](const std::string& kind) {
    test::write_file(
        folder / "a.nrrd",
        "NRRD0005\ntype: uint8\ndimension: 4\nspace: left-anterior-superior\nsizes: 3 1 1 1\n"
        "space directions: none (1,0,0) (0,2,0) (0,0,3)\nspace units: \"cm\" \"cm\" \"cm\"\n"
        "space origin: (4,5,6)\nencoding: raw\nkinds: " +
            kind + " domain domain domain\n\n\1\2\3");
  };
  save("vector");
  const Image field = read_field(folder / "a.nrrd");
  EXPECT_EQ(field.grid.voxel_to_lps({1, 1, 1}), (Vec3{50, -70, 90}));
  EXPECT_EQ(field.values, (std::vector<float>{10, -20, 30}));
  save("list");
  EXPECT_TRUE(fails_with([&] { read_field(folder / "a.nrrd"); }, {"not a vector image"}));
}

}  // namespace
}  // namespace voxwarp
