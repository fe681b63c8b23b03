// FreeSurfer's format, which ITK reads only through a remote module. All of it is big-endian.
#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/voxels.h"

namespace voxwarp {
namespace {

constexpr Index kHeaderBytes = 284;
// After seven integers come a flag, and the geometry that it vouches for.
constexpr Index kFlagOffset = 28;
constexpr Index kGeometryOffset = 30;

template <std::size_t kCount>
std::array<float, kCount> numbers_at(const char* bytes, NumberType type) {
  std::array<float, kCount> numbers{};
  decode(bytes, {type, std::endian::big}, numbers);
  return numbers;
}

NumberType number_type(const std::string& name, Index code) {
  if (code == 0) return NumberType::u8;
  if (code == 1) return NumberType::i32;
  if (code == 3) return NumberType::f32;
  if (code == 4) return NumberType::i16;
  if (code == 10) return NumberType::u16;
  throw InputError("{} holds values of MGH type {}\n  save it with integers or floats", name, code);
}

Affine voxel_to_ras(const std::string& header, Extent extent) {
  // Voxel sizes, the directions of i, j and k, and the centre. The default is coronal, of 1 mm.
  std::array<float, 15> numbers = {1, 1, 1, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0, 0};
  if (numbers_at<1>(&header[kFlagOffset], NumberType::i16)[0] > 0) {
    numbers = numbers_at<15>(&header[kGeometryOffset], NumberType::f32);
  }
  const auto triple = [&](int n) {
    return Vec3{numbers[3 * n], numbers[3 * n + 1], numbers[3 * n + 2]};
  };
  const Matrix3 linear = Matrix3{{triple(1), triple(2), triple(3)}} * Matrix3::diagonal(triple(0));
  return {linear, triple(4) - linear * (0.5 * Vec3::of(extent))};
}

}  // namespace

StoredVolume read_mgh(const std::filesystem::path& path, LargeIds* ids) {
  InputFile file(path);
  const std::string header = file.read_up_to(kHeaderBytes);
  if (header.size() < kHeaderBytes || numbers_at<1>(header.data(), NumberType::i32)[0] != 1) {
    throw InputError("{} is not an MGH file, whatever its name says\n  copy or export it again",
                     path.string());
  }
  const auto [version, i, j, k, frames, type] = numbers_at<6>(header.data(), NumberType::i32);
  Image volume = volume_of_sizes(
      path.string(), {std::lround(i), std::lround(j), std::lround(k), std::lround(frames)});
  volume.grid.voxel_to_lps = kRasToLps * voxel_to_ras(header, volume.extent());
  read_planes(file, {number_type(path.string(), std::lround(type)), std::endian::big, 1, 0, ids},
              volume);
  // The repetition time may follow the values.
  if (const std::string footer = file.read_up_to(4); footer.size() == 4) {
    const float step = numbers_at<1>(footer.data(), NumberType::f32)[0];
    if (std::isnormal(step)) volume.timing = {step, 0, Timing::Unit::milliseconds};
  }
  file.verify();
  return {std::move(volume)};
}

}  // namespace voxwarp
