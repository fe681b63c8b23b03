// NRRD and MetaImage, whose headers are text.
#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>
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
  /// By their keys, in lower case and without spaces.
  std::map<std::string, std::string> all;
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
    fields.all[key] = to_lower_case(value);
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

std::string spaced(const Vec3& v, int axes) {
  return fmt::format("{} {}", v.x, v.y) + (axes == 3 ? fmt::format(" {}", v.z) : "");
}

std::string bracketed(const Vec3& v, int axes) {
  std::string numbers = spaced(v, axes);
  std::ranges::replace(numbers, ' ', ',');
  return "(" + numbers + ")";
}

/// Those in a NRRD field such as "none (1,0,0) (0,1,0)" that have three or more components.
std::vector<Vec3> vectors_in(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::vector<Vec3> vectors;
  for (std::size_t at = 0; (at = text.find('(', at)) != std::string::npos;) {
    Vec3 v;
    if (std::istringstream(text.substr(++at, 200)) >> v.x >> v.y >> v.z) vectors.push_back(v);
  }
  return vectors;
}

double millimetres_in(const std::string& units, const std::filesystem::path& path) {
  static const std::map<std::string, double> known = {
      {"", 1},          {"mm", 1},         {"millimeter", 1},    {"millimeters", 1},
      {"cm", 10},       {"m", 1e3},        {"um", 1e-3},         {"\u00b5m", 1e-3},
      {"micron", 1e-3}, {"microns", 1e-3}, {"micrometer", 1e-3}, {"nm", 1e-6}};
  std::string first;
  std::istringstream(units) >> std::quoted(first);
  if (known.contains(first)) return known.at(first);
  throw InputError("{} has space units that are not mm, cm, m, um or nm\n  correct its header",
                   path.string());
}

void read_nrrd_space(std::map<std::string, std::string> fields, const std::filesystem::path& path,
                     TextHeader& into) {
  const std::string& space = fields["space"];
  const bool is_ras = space.starts_with("right-anterior") || space.starts_with("ras");
  const bool is_las = space.starts_with("left-anterior") || space.starts_with("las");
  const Matrix3 to_lps =
      Matrix3::diagonal(millimetres_in(fields["spaceunits"], path) *
                        Vec3{is_ras ? -1.0 : 1.0, is_ras || is_las ? -1.0 : 1.0, 1});
  if (const std::vector<Vec3> axes = vectors_in(fields["spacedirections"]); axes.size() >= 3) {
    std::vector<Vec3> origin = vectors_in(fields["spaceorigin"]);
    origin.resize(1);
    into.voxel_to_lps = Affine{to_lps, {}} * Affine{{{axes[0], axes[1], axes[2]}}, origin[0]};
  }
  const std::vector<Vec3> frame = vectors_in(fields["measurementframe"]);
  into.vectors_to_lps =
      frame.size() == 3 ? to_lps * Matrix3{{frame[0], frame[1], frame[2]}} : to_lps;
  into.is_series =
      fields.contains("dimension") && fields["kinds"].find("vector") == std::string::npos;
}

std::optional<Index> most_value_bytes(const Fields& fields,
                                      const std::filesystem::path& header_path) {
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

}  // namespace

TextHeader read_text_header(const std::filesystem::path& path) {
  InputFile file(path);
  const Fields fields = read_fields(file);
  TextHeader header{most_value_bytes(fields, path)};
  read_nrrd_space(fields.all, path, header);
  return header;
}

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  const int axes = volume.grid.file_axes;
  std::string sizes = spaced(Vec3::of(volume.extent()), axes);
  std::string kinds;
  std::string directions;
  if (volume.channels > 1) {
    sizes = fmt::format("{} {}", volume.channels, sizes);
    kinds = storage.channels == Channels::vectors ? " vector" : " list";
    directions = " none";
  }
  for (int axis = 0; axis < axes; ++axis) {
    kinds += " domain";
    directions += " " + bracketed(to_lps.linear.columns[axis], axes);
  }
  file.append(fmt::format(
      "NRRD0004\ntype: {}\ndimension: {}\n{}\nsizes: {}\n"
      "space directions:{}\nkinds:{}\nendian: little\nencoding: gzip\nspace origin: {}\n\n",
      kTypeNames[static_cast<int>(storage.type)].nrrd, axes + (volume.channels > 1 ? 1 : 0),
      axes == 3 ? "space: left-posterior-superior" : "space dimension: 2", sizes, directions, kinds,
      bracketed(to_lps.offset, axes)));
  append_gzip(file, encode(volume, storage.type, /*as_planes=*/false));
}

void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  const int axes = volume.grid.file_axes;
  std::string directions;
  for (int axis = 0; axis < axes; ++axis) {
    const Vec3& along = to_lps.linear.columns[axis];
    directions += " " + spaced(1 / length(along) * along, axes);
  }
  file.append(fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = False\nTransformMatrix ={}\nOffset = {}\nElementSpacing = {}\n"
      "DimSize = {}\nElementNumberOfChannels = {}\nElementType = {}\nElementDataFile = LOCAL\n",
      axes, directions, spaced(to_lps.offset, axes), spaced(volume.grid.spacing_mm(), axes),
      spaced(Vec3::of(volume.extent()), axes), volume.channels,
      kTypeNames[static_cast<int>(storage.type)].metaimage));
  append_plain(file, encode(volume, storage.type, /*as_planes=*/false));
}

}  // namespace voxwarp
