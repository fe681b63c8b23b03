#include <fmt/core.h>

#include "data/io/formats/writers.h"

namespace voxwarp {
namespace {

struct TypeNames {
  std::string_view nrrd;
  std::string_view metaimage;
};

// In the order of NumberType.
constexpr auto kTypeNames = std::to_array<TypeNames>({
    {"uint8", "MET_UCHAR"},
    {"int8", "MET_CHAR"},
    {"uint16", "MET_USHORT"},
    {"int16", "MET_SHORT"},
    {"uint32", "MET_UINT"},
    {"int32", "MET_INT"},
    {"uint64", "MET_ULONG_LONG"},
    {"int64", "MET_LONG_LONG"},
    {"float", "MET_FLOAT"},
    {"double", "MET_DOUBLE"},
});

std::string spaced(const Vec3& v) { return fmt::format("{} {} {}", v.x, v.y, v.z); }
std::string bracketed(const Vec3& v) { return fmt::format("({},{},{})", v.x, v.y, v.z); }

}  // namespace

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  std::string sizes = spaced(Vec3::of(volume.extent()));
  std::string kinds = "domain domain domain";
  std::string directions;
  for (const Vec3& axis : to_lps.linear.columns) directions += " " + bracketed(axis);
  if (volume.channels > 1) {
    sizes = fmt::format("{} {}", volume.channels, sizes);
    kinds.insert(0, storage.is_vector ? "vector " : "list ");
    directions.insert(0, " none");
  }
  file.append(fmt::format(
      "NRRD0004\ntype: {}\ndimension: {}\nspace: left-posterior-superior\nsizes: {}\n"
      "space directions:{}\nkinds: {}\nendian: little\nencoding: gzip\nspace origin: {}\n\n",
      kTypeNames[static_cast<int>(storage.type)].nrrd, volume.channels > 1 ? 4 : 3, sizes,
      directions, kinds, bracketed(to_lps.offset)));
  append_gzip(file, encode(volume, storage.type, /*as_planes=*/false));
}

void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  std::string directions;
  for (const Vec3& axis : to_lps.linear.columns)
    directions += " " + spaced(1 / length(axis) * axis);
  file.append(fmt::format(
      "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = False\nTransformMatrix ={}\nOffset = {}\nElementSpacing = {}\n"
      "DimSize = {}\nElementNumberOfChannels = {}\nElementType = {}\nElementDataFile = LOCAL\n",
      directions, spaced(to_lps.offset), spaced(volume.grid.spacing_mm()),
      spaced(Vec3::of(volume.extent())), volume.channels,
      kTypeNames[static_cast<int>(storage.type)].metaimage));
  append_plain(file, encode(volume, storage.type, /*as_planes=*/false));
}

}  // namespace voxwarp
