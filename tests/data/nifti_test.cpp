// The files here are laid out from the standard's own structs, not by voxwarp's writer.
#include <nifti1_io.h>

#include <algorithm>
#include <cstring>

#include "data/io/atomic_file.h"
#include "data/io/volume_file.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "tests/data/volumes.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using test::mentions;

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers, bool big_endian = false) {
  std::string bytes;
  for (const Number number : numbers) {
    bytes += bytes_of(number);
    if (big_endian) std::reverse(bytes.end() - sizeof number, bytes.end());
  }
  return bytes;
}

// 3x2x1 floats, whose sform is the identity.
nifti_1_header plain_header(const char* magic) {
  nifti_1_header header{};
  header.sizeof_hdr = sizeof header;
  header.dim[0] = header.dim[1] = 3;
  header.dim[2] = 2;
  header.dim[3] = header.sform_code = 1;
  header.datatype = DT_FLOAT32;
  header.pixdim[1] = header.pixdim[2] = header.pixdim[3] = 1;
  header.srow_x[0] = header.srow_y[1] = header.srow_z[2] = 1;
  header.vox_offset = sizeof header + 4;
  std::memcpy(header.magic, magic, 4);
  return header;
}

class Nifti : public testing::Test {
 protected:
  std::string file_bytes() const { return bytes_of(header) + std::string(4, '\0') + body; }
  fs::path save(const std::string& name = "scan.nii") const {
    test::write_file(folder / name, file_bytes());
    return folder / name;
  }
  std::string gzipped(const std::string& bytes) const {
    AtomicFile file(folder / "packed");
    append_gzip(file, {1, [&](Index) { return bytes; }});
    file.commit();
    return test::read_file(folder / "packed");
  }
  Image read_bytes(const std::string& bytes) const {
    test::write_file(folder / "scan.nii.gz", bytes);
    return read_volume(folder / "scan.nii.gz");
  }
  Affine to_ras() const { return kRasToLps * read_image(save()).grid.voxel_to_lps; }
  testing::AssertionResult is_refused(std::initializer_list<std::string_view> parts) const {
    return test::fails_with([&] { read_image(save()); }, parts);
  }

  template <class Number>
  void check_both_byte_orders(nifti_1_header base, short datatype) {
    const Number lowest = std::is_signed_v<Number> ? -100 : 200;
    base.datatype = datatype;
    base.scl_slope = 0.5;
    base.scl_inter = -3;
    for (const bool big_endian : {false, true}) {
      nifti_1_header stored = base;
      if (big_endian) swap_nifti_header(&stored, 1);
      const Image volume = read_bytes(bytes_of(stored) + std::string(4, '\0') +
                                      bytes_of<Number>({lowest, 0, 2, 4, 6, 127}, big_endian));
      const float first = static_cast<float>(lowest) / 2 - 3;
      EXPECT_TRUE(
          test::same_volume(volume, {{{3, 2, 1}, kRasToLps}, 1, {first, -3, -2, -1, 0, 60.5}}))
          << datatype << (big_endian ? " big" : " little");
    }
  }

  const test::TemporaryFolder folder;
  const test::CapturedLog log;
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  nifti_1_header header = plain_header("n+1");
  std::string body = bytes_of(values);
};

TEST_F(Nifti, EveryTypeInEitherByteOrderWithASlope) {
  check_both_byte_orders<std::uint8_t>(header, DT_UINT8);
  check_both_byte_orders<std::int8_t>(header, DT_INT8);
  check_both_byte_orders<std::uint16_t>(header, DT_UINT16);
  check_both_byte_orders<std::int16_t>(header, DT_INT16);
  check_both_byte_orders<std::uint32_t>(header, DT_UINT32);
  check_both_byte_orders<std::int32_t>(header, DT_INT32);
  check_both_byte_orders<std::uint64_t>(header, DT_UINT64);
  check_both_byte_orders<std::int64_t>(header, DT_INT64);
  check_both_byte_orders<float>(header, DT_FLOAT32);
  check_both_byte_orders<double>(header, DT_FLOAT64);
  EXPECT_EQ(log.text(), "");
}

TEST_F(Nifti, Version2InBothByteOrders) {
  for (const bool big_endian : {false, true}) {
    std::string bytes(544, '\0');
    const auto put = [&]<class Number>(std::size_t offset, const std::vector<Number>& numbers) {
      bytes.replace(offset, numbers.size() * sizeof(Number), bytes_of(numbers, big_endian));
    };
    put(0, std::vector<std::int32_t>{540});
    bytes.replace(4, 3, "n+2");
    put(12, std::vector<std::int16_t>{DT_INT16, 16});
    put(16, std::vector<std::int64_t>{3, 3, 1, 1});
    put(104, std::vector<double>{1, 2, 3, 4});
    put(168, std::vector<std::int64_t>{544});
    put(176, std::vector<double>{0.5, 10});
    put(344, std::vector<std::int32_t>{0, 1});
    put(400, std::vector<double>{0, 3, 0, 7, 2, 0, 0, 8, 0, 0, 4, 9});
    put(500, std::vector<std::int32_t>{NIFTI_UNITS_METER});
    const Image volume =
        read_bytes(bytes + bytes_of(std::vector<std::int16_t>{-100, 0, 300}, big_endian));
    EXPECT_EQ(volume.values, (std::vector<float>{-40, 10, 160}));
    EXPECT_EQ((kRasToLps * volume.grid.voxel_to_lps)({1, 1, 1}), (Vec3{10e3, 10e3, 13e3}));
  }
}

TEST_F(Nifti, ExtensionsTrailingAxesAndAnUnsetSlope) {
  header.dim[0] = 6;
  header.dim[4] = header.dim[5] = header.dim[6] = 1;
  header.scl_slope = header.scl_inter = NAN;
  header.vox_offset += 32;
  body.insert(0, 32, 'x');
  EXPECT_EQ(read_image(save("Sçan 1.NII")).values, values);
}

TEST_F(Nifti, GzipIsKnownByItsContentAndMayHaveSeveralMembers) {
  const std::string bytes = file_bytes();
  EXPECT_EQ(read_bytes(bytes).values, values);
  EXPECT_EQ(read_bytes(gzipped(bytes.substr(0, 100)) + gzipped(bytes.substr(100))).values, values);
  EXPECT_EQ(read_bytes(gzipped(bytes) + std::string(512, '\0')).values, values);
}

TEST_F(Nifti, AFileCutAnywhereOrWithAWrongChecksumIsRefused) {
  for (const std::string& bytes : {file_bytes(), gzipped(file_bytes())}) {
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      ASSERT_TRUE(test::fails_with([&] { read_bytes(bytes.substr(0, size)); }, {"scan.nii.gz"}))
          << size;
    }
  }
  std::string damaged = gzipped(file_bytes());
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_TRUE(test::fails_with([&] { read_bytes(damaged); }, {"scan.nii.gz", "damaged"}));
}

TEST_F(Nifti, EitherFileOfAPairNamesIt) {
  header = plain_header("ni1");
  header.vox_offset = 0;
  test::write_file(folder / "a.b.HDR", bytes_of(header));
  EXPECT_TRUE(test::fails_with([&] { read_image(folder / "a.b.HDR"); }, {"a.b.img is not beside"}));
  test::write_file(folder / "a.b.img.gz", gzipped(body));
  EXPECT_EQ(read_image(folder / "a.b.HDR").values, values);
  EXPECT_EQ(read_image(folder / "a.b.img.gz").values, values);
}

TEST_F(Nifti, SkewedShearedAndRoundedSformsAreTakenAsTheyAre) {
  for (const float skew : {1e-4F, 0.2679F}) {
    header.srow_x[1] = skew;
    EXPECT_EQ(to_ras().linear.columns[1], (Vec3{skew, 1, 0}));
  }
  header.srow_x[0] = header.srow_y[1] = 0.9397F;
  header.srow_x[1] = -0.342F;
  header.srow_y[0] = 0.3421F;
  const Grid grid = read_image(save()).grid;
  write_volume(folder / "out.nii", Transform().as_field(grid).channel(0));
  test::run_itk("copy", {folder / "out.nii", folder / "itk.nrrd"});
  EXPECT_TRUE(same_grid(read_image(folder / "itk.nrrd").grid, grid));
}

TEST_F(Nifti, TheSformWinsOverPixdimWithAWarning) {
  header.pixdim[1] = header.pixdim[2] = 0.87F;
  header.pixdim[3] = 0.8F;
  EXPECT_EQ(to_ras(), Affine{});
  EXPECT_TRUE(
      mentions(log.text(), {"scan.nii", "0.87 x 0.87 x 0.8", "using the sform", "1 x 1 x 1 mm"}));
}

TEST_F(Nifti, TheSformWinsOverTheQformWithOneWarning) {
  header.qform_code = 1;
  to_ras();
  EXPECT_EQ(log.text(), "");
  header.qoffset_x = 10;
  EXPECT_EQ(to_ras(), Affine{});
  const std::string warning = log.text();
  EXPECT_TRUE(mentions(warning, {"scan.nii", "10.0 mm apart", "using the sform"}));
  to_ras();
  EXPECT_EQ(log.text(), warning);
}

TEST_F(Nifti, WithoutASformTheQformCountsAndThenPixdim) {
  header.srow_x[0] = 0;
  header.qform_code = 1;
  header.quatern_d = 1;
  header.pixdim[0] = -1;
  header.pixdim[3] = 3;
  header.qoffset_y = 10;
  EXPECT_EQ(to_ras(), (Affine{Matrix3::diagonal({-1, -1, -3}), {0, 10, 0}}));
  EXPECT_TRUE(mentions(log.text(), {"using the qform"}));
  header.qform_code = header.sform_code = 0;
  EXPECT_EQ(to_ras(), (Affine{Matrix3::diagonal({-1, 1, 3}), {1, -0.5, 0}}));
  EXPECT_TRUE(mentions(log.text(), {"left and right are unknown"}));
}

TEST_F(Nifti, MetresBecomeMillimetres) {
  header.xyzt_units = NIFTI_UNITS_METER | NIFTI_UNITS_SEC;
  EXPECT_EQ(to_ras().linear, Matrix3::diagonal(Vec3::all(1000)));
}

TEST_F(Nifti, BothFormsOfAnOutputAgreeAndNoTextIsCarriedOver) {
  std::strcpy(header.descrip, "Doe^Jane");
  Image volume = read_image(save());
  volume.grid = test::oblique_grid(volume.extent());
  volume.grid.voxel_to_lps.linear.columns[0] = -1 * volume.grid.voxel_to_lps.linear.columns[0];
  write_volume(folder / "out.nii", volume);
  const std::string written = test::read_file(folder / "out.nii");
  EXPECT_FALSE(mentions(written + log.text(), {"Jane"}));
  std::memcpy(&header, written.data(), sizeof header);
  EXPECT_EQ(std::exchange(header.sform_code, 0), 1);
  EXPECT_TRUE(test::same_volume(read_image(save()), volume));
}

TEST_F(Nifti, IntentsSayWhetherVectorsAreRasOrLps) {
  header.dim[0] = 5;
  header.dim[1] = header.dim[2] = header.dim[4] = 1;
  header.dim[5] = 3;
  header.intent_code = 1006;
  body = bytes_of<float>({4, 5, 6});
  const Image field = read_field(save());
  EXPECT_EQ(field.values, (std::vector<float>{-4, -5, 6}));
  header.intent_code = 1007;
  body = bytes_of<float>({-4, -5, 6});
  EXPECT_EQ(read_field(save()).values, field.values);
  EXPECT_TRUE(is_refused({"vector", "3 values for each voxel"}));

  write_field(folder / "out.nii", field);
  const std::string written = test::read_file(folder / "out.nii");
  std::memcpy(&header, written.data(), sizeof header);
  EXPECT_EQ(std::vector(header.dim, header.dim + 6), (std::vector<short>{5, 1, 1, 1, 1, 3}));
  EXPECT_EQ(header.intent_code, 1007);
  EXPECT_TRUE(written.ends_with(body));
}

TEST_F(Nifti, ValuesThatAreNotFiniteAreCountedAndReplaced) {
  body = bytes_of<float>({NAN, NAN, NAN, INFINITY, 2, 7});
  EXPECT_EQ(read_image(save()).values, (std::vector<float>{0, 0, 0, 7, 2, 7}));
  EXPECT_TRUE(mentions(log.text(), {"scan.nii", "4 of its values", "read as 0", "+inf as 7"}));
  body = bytes_of<float>({NAN, -INFINITY, -1000, 0, 2, 7});
  EXPECT_EQ(read_image(save()).values, (std::vector<float>{-1000, -1000, -1000, 0, 2, 7}));
  body = bytes_of(std::vector<float>(6, NAN));
  EXPECT_TRUE(is_refused({"nothing but NaN"}));
}

TEST_F(Nifti, ATimeSeriesColourAndComplexValuesAreRefused) {
  header.dim[0] = 4;
  header.dim[2] = 1;
  header.dim[4] = 2;
  EXPECT_EQ(read_volume(save()).values, (std::vector<float>{1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(is_refused({"scan.nii", "time series", "2 volumes", "save one of them"}));
  header.datatype = DT_RGB24;
  EXPECT_TRUE(is_refused({"colour", "convert it to grey"}));
  header.datatype = DT_COMPLEX64;
  EXPECT_TRUE(is_refused({"COMPLEX64"}));
}

TEST_F(Nifti, AHeaderThatPromisesTooMuchIsRefused) {
  header.dim[1] = header.dim[2] = header.dim[3] = 1600;
  EXPECT_TRUE(is_refused({"less than its header promises"}));
  EXPECT_TRUE(
      test::fails_with([&] { read_bytes(gzipped(file_bytes())); }, {"less than its header"}));
  header.dim[3] = 32767;
  EXPECT_TRUE(is_refused({"1600x1600x32767", "limits"}));
  header.dim[3] = -1;
  EXPECT_TRUE(is_refused({"1600x1600x-1"}));
  header = plain_header("n+1");
  header.vox_offset = 1e12F;
  EXPECT_TRUE(is_refused({"limit for a header"}));
}

}  // namespace
}  // namespace voxwarp
