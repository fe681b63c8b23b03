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
  /// The lines after a `data_file` of LIST.
  std::vector<std::string> listed_files;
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
    if (key == "datafile" || (key == "elementdatafile" && to_lower_case(value) != "local"))
      fields.data_file = value;
    if (fields.data_file.starts_with("LIST")) {
      for (std::string name; !(name = trimmed(read_line(file))).empty();)
        fields.listed_files.push_back(name);
      return fields;
    }
    if (key == "elementdatafile") return fields;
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

/// In the order of Timing::Unit.
constexpr std::array<std::string_view, 7> kTimeUnits = {"", "s", "ms", "us", "hz", "ppm", "rad/s"};

/// Only an axis that is not in space has a number among the spacings, and a unit.
std::optional<Timing> nrrd_timing(std::map<std::string, std::string> fields) {
  std::istringstream spacings(fields["spacings"]);
  std::istringstream units(fields["units"]);
  if (!fields.contains("space") && !fields.contains("spacedimension")) return std::nullopt;
  for (std::string spacing; spacings >> spacing;) {
    std::string unit;
    units >> std::quoted(unit);
    const double step = to_number<double>(spacing).value_or(NAN);
    if (!std::isnormal(step)) continue;
    const auto known = std::ranges::find(kTimeUnits, unit) - kTimeUnits.begin();
    return Timing{step, 0, static_cast<Timing::Unit>(known % std::ssize(kTimeUnits))};
  }
  return std::nullopt;
}

bool has_timing(const Image& volume, const Storage& storage) {
  return volume.channels > 1 && storage.channels == Channels::series &&
         std::isnormal(volume.timing.step) &&
         (volume.timing.step != 1 || volume.timing.unit != Timing::Unit::unknown);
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
  header.timing = nrrd_timing(fields.all);
  return header;
}

std::vector<std::filesystem::path> detached_data_files(const std::filesystem::path& path) {
  InputFile file(path);
  const Fields fields = read_fields(file);
  std::vector<std::filesystem::path> files;
  for (const std::string& name : fields.listed_files) files.push_back(path.parent_path() / name);
  if (fields.data_file.empty() || fields.data_file.starts_with("LIST")) return files;
  const std::size_t number_at = fields.data_file.find('%');
  if (number_at == std::string::npos) return {path.parent_path() / fields.data_file};
  // A pattern such as slice%03d.raw: all that begin and end as it does.
  const std::filesystem::path start =
      absolute(path).parent_path() / fields.data_file.substr(0, number_at);
  const std::string rest = fields.data_file.substr(fields.data_file.find('d', number_at) + 1);
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(start.parent_path(), missing)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(start.filename().string()) &&
        name.ends_with(rest.substr(0, rest.find(' '))))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  const int axes = volume.grid.file_axes;
  std::string sizes = spaced(Vec3::of(volume.extent()), axes);
  std::string kinds;
  std::string directions;
  if (volume.channels > 1) {
    sizes = fmt::format("{} {}", volume.channels, sizes);
    const char* oriented = volume.channels == 6 ? " 3D-symmetric-matrix" : " vector";
    kinds = storage.channels == Channels::vectors ? oriented : " list";
    directions = " none";
  }
  for (int axis = 0; axis < axes; ++axis) {
    kinds += " domain";
    directions += " " + bracketed(to_lps.linear.columns[axis], axes);
  }
  std::string timing;
  if (has_timing(volume, storage)) {
    timing =
        fmt::format("spacings: {} nan nan{}\nunits: \"{}\" \"\" \"\"{}\n", volume.timing.step,
                    axes == 3 ? " nan" : "", kTimeUnits.at(static_cast<int>(volume.timing.unit)),
                    axes == 3 ? " \"\"" : "");
  }
  file.append(fmt::format(
      "NRRD0004\ntype: {}\ndimension: {}\n{}\nsizes: {}\n"
      "space directions:{}\nkinds:{}\n{}endian: little\nencoding: gzip\nspace origin: {}\n\n",
      kTypeNames[static_cast<int>(storage.type)].nrrd, axes + (volume.channels > 1 ? 1 : 0),
      axes == 3 ? "space: left-posterior-superior" : "space dimension: 2", sizes, directions, kinds,
      timing, bracketed(to_lps.offset, axes)));
  append_gzip(file, encode(volume, storage.type, /*as_planes=*/false));
}

void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage) {
  const Affine& to_lps = volume.grid.voxel_to_lps;
  // Only a fourth axis has a spacing, in which to keep the repetition time.
  const bool is_timed = has_timing(volume, storage);
  const int axes = is_timed ? 3 : volume.grid.file_axes;
  const auto then = [&](auto fourth) { return is_timed ? fmt::format(" {}", fourth) : ""; };
  std::string directions;
  for (int axis = 0; axis < axes; ++axis) {
    const Vec3& along = to_lps.linear.columns[axis];
    directions += " " + spaced(1 / length(along) * along, axes) + then(0);
  }
  file.append(fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = False\nTransformMatrix ={}\nOffset = {}\nElementSpacing = {}\n"
      "DimSize = {}\nElementNumberOfChannels = {}\nElementType = {}\nElementDataFile = LOCAL\n",
      is_timed ? 4 : axes, directions + then("0 0 0 1"),
      spaced(to_lps.offset, axes) + then(volume.timing.start),
      spaced(volume.grid.spacing_mm(), axes) + then(volume.timing.step),
      spaced(Vec3::of(volume.extent()), axes) + then(volume.channels),
      is_timed ? 1 : volume.channels, kTypeNames[static_cast<int>(storage.type)].metaimage));
  append_plain(file, encode(volume, storage.type, /*as_planes=*/is_timed));
}

}  // namespace voxwarp
