// NRRD and MetaImage, whose headers are text.
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/io/formats/formats.h"
#include "data/io/input_file.h"
#include "data/io/limits.h"

namespace voxwarp {
namespace {

struct Fields {
  std::string encoding = "raw";
  std::string data_file;
  /// Whether something else comes before the values, in their file.
  bool has_gap = false;
  Index header_bytes = 0;
};

std::string read_line(InputFile& file) {
  std::string line;
  while (file.position() < kMostTextHeaderBytes) {
    const std::string next = file.read_up_to(1);
    if (next.empty() || next == "\n") return line;
    line += next;
  }
  throw InputError("{} is damaged: its header does not end within the limit of {} MiB",
                   file.path().string(), kMostTextHeaderBytes >> 20);
}

// NRRD has "key: value" up to an empty line, and MetaImage "Key = value" up to ElementDataFile.
Fields read_fields(InputFile& file) {
  Fields fields;
  bool is_nrrd = false;
  while (true) {
    const std::string whole_line = read_line(file);
    const std::string_view line = trimmed(whole_line);
    if (fields.header_bytes == 0) is_nrrd = line.starts_with("NRRD");
    const bool is_at_end = std::exchange(fields.header_bytes, file.position()) == file.position();
    if (is_at_end || (is_nrrd && line.empty())) return fields;
    const std::size_t split = line.find(is_nrrd ? ':' : '=');
    if (split == std::string_view::npos || line.substr(split).starts_with(":=")) continue;
    std::string key = to_lower_case(trimmed(line.substr(0, split)));
    std::erase(key, ' ');
    const std::string value(trimmed(line.substr(split + 1)));
    if (key == "encoding") fields.encoding = to_lower_case(value);
    if (key == "compresseddata" && value.find_first_of("Tt1") == 0) fields.encoding = "gzip";
    if (key == "binarydata" && value.find_first_of("Ff0") == 0) fields.encoding = "text";
    if ((key == "lineskip" || key == "headersize") && value != "0") fields.has_gap = true;
    if (key == "datafile") fields.data_file = value;
    if (key == "elementdatafile") {
      if (to_lower_case(value) != "local") fields.data_file = value;
      return fields;
    }
  }
}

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

std::optional<Index> most_value_bytes(const std::filesystem::path& header_path) {
  InputFile header(header_path);
  const Fields fields = read_fields(header);
  if (fields.encoding == "bz2" || fields.encoding == "bzip2") {
    throw InputError(
        "{} is compressed with bzip2, which ITK does not read\n"
        "  save it with gzip, as by: unu save -f nrrd -e gzip",
        header_path.string());
  }
  if (fields.data_file.starts_with("LIST") || fields.data_file.find('%') != std::string::npos) {
    return {};
  }
  const bool is_attached = fields.data_file.empty();
  const auto data_path = is_attached ? header_path : header_path.parent_path() / fields.data_file;
  const Index start = is_attached ? fields.header_bytes : 0;
  check_readable(data_path);
  if (fields.encoding.starts_with("gz") && !fields.has_gap) {
    InputFile values(data_path, start);
    values.verify();
    return values.position();
  }
  const Index size = static_cast<Index>(std::filesystem::file_size(data_path)) - start;
  return fields.encoding == "raw" ? size : size * kBestCompression;
}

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
