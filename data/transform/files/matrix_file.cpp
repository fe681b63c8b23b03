// Linear transforms in text, and in the version 4 of MATLAB's format that ANTs writes. ITK's own
// readers of both take any number of parameters, and then reach past the end of too few.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

#include "core/error.h"
#include "core/text.h"
#include "data/io/limits.h"
#include "data/io/paths.h"
#include "data/transform/files/conventions.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<double>;
using Lines = std::vector<std::string>;

constexpr std::string_view kItkMark = "#Insight Transform File V1.0";

[[noreturn]] void refuse_matrix(const fs::path& path) {
  throw InputError(
      "{} is damaged, or no transform in a format that voxwarp reads\n  those are ITK's .tfm, "
      ".txt, .mat and .h5, an .lta, a 4x4 matrix in text, and fields",
      path.string());
}

/// Without comments and empty ones.
Lines lines_of(std::string text) {
  std::ranges::replace(text, '\r', '\n');
  Lines lines;
  std::istringstream stream(text.substr(text.starts_with("\ufeff") ? 3 : 0));
  for (std::string line; std::getline(stream, line);) {
    const std::string_view content = trimmed(std::string_view(line).substr(0, line.find('#')));
    if (!content.empty()) lines.emplace_back(content);
  }
  return lines;
}

Numbers numbers_in(std::string text, const fs::path& path) {
  std::ranges::replace(text, ',', ' ');
  Numbers numbers;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) {
    // FSL can write hexadecimal numbers, which this takes too.
    char* end = nullptr;
    numbers.push_back(std::strtod(word.c_str(), &end));
    if (*end != '\0' || !std::isfinite(numbers.back())) refuse_matrix(path);
  }
  return numbers;
}

/// Four rows of four, of which the last may be left out.
Affine matrix_in(std::span<const std::string> lines, const fs::path& path) {
  if (lines.size() != 3 && lines.size() != 4) refuse_matrix(path);
  Affine map;
  for (int row = 0; row < std::ssize(lines); ++row) {
    const Numbers own = numbers_in(lines[row], path);
    if (own.size() != 4) refuse_matrix(path);
    if (row == 3 && length({own[0], own[1], own[2]}) + std::abs(own[3] - 1) > 1e-4)
      refuse_matrix(path);
    for (int n = 0; n < 4 && row < 3; ++n)
      (n < 3 ? map.linear.columns[n] : map.offset)[row] = own[n];
  }
  if (!is_usable(map))
    throw InputError("the matrix in {} is singular, so it has no inverse", path.string());
  return map;
}

std::string matrix_text(const Affine& map) {
  const auto& [i, j, k] = map.linear.columns;
  std::string text;
  for (int row = 0; row < 3; ++row)
    text += fmt::format("{} {} {} {}\n", i[row], j[row], k[row], map.offset[row]);
  return text + "0 0 0 1\n";
}

/// From LPS to RAS, or back.
Affine in_other_world(const Affine& map) { return kRasToLps * map * kRasToLps; }

std::vector<ItkRecord> itk_text_records(const Lines& lines, const fs::path& path) {
  std::vector<ItkRecord> records;
  for (const std::string& line : lines) {
    const std::size_t colon = line.find(':');
    const std::string key(trimmed(line.substr(0, colon)));
    const std::string value(trimmed(line.substr(colon + 1)));
    if (key == "Transform") {
      records.push_back({value});
      continue;
    }
    if (records.empty() || (key != "Parameters" && key != "FixedParameters")) refuse_matrix(path);
    (key == "Parameters" ? records.back().parameters : records.back().fixed_parameters) =
        numbers_in(value, path);
  }
  return records;
}

/// Before each variable's name and values. The type is 0 for doubles and 10 for floats.
struct MatlabHeader {
  std::uint32_t type, rows, columns, is_complex, name_bytes;
};

std::vector<ItkRecord> itk_matlab_records(std::string_view rest, const fs::path& path) {
  const auto take = [&](std::size_t count) {
    if (count > rest.size()) refuse_matrix(path);
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  const auto variable = [&](Numbers& into) {
    MatlabHeader header{};
    std::memcpy(&header, take(sizeof header).data(), sizeof header);
    if ((header.type != 0 && header.type != 10) || header.columns != 1) refuse_matrix(path);
    const std::string name(take(header.name_bytes));
    const auto read = [&](auto number) {
      std::memcpy(&number, take(sizeof number).data(), sizeof number);
      into.push_back(number);
    };
    for (std::uint32_t n = 0; n < header.rows; ++n) header.type == 0 ? read(0.0) : read(0.0F);
    return name.substr(0, name.find('\0'));
  };
  std::vector<ItkRecord> records;
  while (!rest.empty()) {
    ItkRecord& record = records.emplace_back();
    record.type = variable(record.parameters);
    variable(record.fixed_parameters);
  }
  return records;
}

std::string matlab_variable(const std::string& name, const Numbers& values) {
  const MatlabHeader header{0, static_cast<std::uint32_t>(values.size()), 1, 0,
                            static_cast<std::uint32_t>(name.size() + 1)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + name + '\0' +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
}

/// FreeSurfer's linear transform array, whose matrix leads from the moving scan, src, to dst.
class Lta {
 public:
  Lta(const Lines& lines, const fs::path& path) : lines_(lines), path_(path) {}

  Affine fixed_to_moving_lps() const {
    const double type = values_of("type", 1, lines_.begin())[0];
    if (values_of("nxforms", 1, lines_.begin())[0] != 1 || (type != 0 && type != 1)) {
      throw InputError(
          "{} is not one matrix from RAS to RAS, or from voxels to voxels\n  make it one with "
          "lta_convert",
          path_.string());
    }
    const auto size = line_with("1 4 4", lines_.begin());
    if (lines_.end() - size < 5) refuse_matrix(path_);
    Affine map = matrix_in({size + 1, 4}, path_);
    if (type == 0) map = voxel_to_ras("dst") * map * voxel_to_ras("src").inverse();
    return in_other_world(map.inverse());
  }

  static std::string text_of(const Affine& map, const PairGrids& grids) {
    return "type = 1 # LINEAR_RAS_TO_RAS\nnxforms = 1\nmean = 0 0 0\nsigma = 1\n1 4 4\n" +
           matrix_text(in_other_world(map.inverse())) + volume_text("src", grids.moving) +
           volume_text("dst", grids.fixed);
  }

 private:
  Lines::const_iterator line_with(std::string_view start, Lines::const_iterator from) const {
    const auto found = std::find_if(
        from, lines_.end(), [&](const std::string& line) { return line.starts_with(start); });
    if (found == lines_.end()) refuse_matrix(path_);
    return found;
  }

  Numbers values_of(std::string_view key, std::size_t count, Lines::const_iterator from) const {
    const std::string& line = *line_with(key, from);
    Numbers values = numbers_in(line.substr(line.find('=') + 1), path_);
    if (values.size() != count) refuse_matrix(path_);
    return values;
  }

  Affine voxel_to_ras(std::string_view side) const {
    const auto section = line_with(side, lines_.begin());
    const auto three = [&](std::string_view key) {
      const Numbers own = values_of(key, 3, section + 1);
      return Vec3{own[0], own[1], own[2]};
    };
    const Matrix3 linear = Matrix3{{three("xras"), three("yras"), three("zras")}} *
                           Matrix3::diagonal(three("voxelsize"));
    const Affine map{linear, three("cras") - linear * (0.5 * three("volume"))};
    if (values_of("valid", 1, section)[0] != 1 || !is_usable(map)) refuse_matrix(path_);
    return map;
  }

  static std::string volume_text(std::string_view side, const std::optional<Grid>& known) {
    const Grid grid = known.value_or(Grid{{}, kRasToLps});
    const Affine to_ras = kRasToLps * grid.voxel_to_lps;
    std::string text =
        fmt::format("{} volume info\nvalid = {:d}\nfilename = none\n", side, known.has_value());
    const auto add = [&](std::string_view key, const Vec3& v) {
      text += fmt::format("{} = {} {} {}\n", key, v.x, v.y, v.z);
    };
    add("volume", Vec3::of(grid.extent));
    add("voxelsize", grid.spacing_mm());
    for (int axis = 0; axis < 3; ++axis)
      add("xyz"[axis] + std::string("ras"),
          (1 / grid.spacing_mm()[axis]) * to_ras.linear.columns[axis]);
    add("cras", to_ras(0.5 * Vec3::of(grid.extent)));
    return text;
  }

  const Lines& lines_;
  const fs::path& path_;
};

}  // namespace

FileStep read_matrix_step(const fs::path& path, std::optional<Convention> from) {
  const auto of_itk = [&](const std::vector<ItkRecord>& records) {
    return FileStep{from_itk(records, path)};
  };
  if (extension_of(path)) return of_itk(read_itk_hdf5(path));
  const std::string bytes = read_input_file(path, "transform", kMostMatrixBytes);
  if (bytes.find('\0') != std::string::npos) return of_itk(itk_matlab_records(bytes, path));
  const Lines lines = lines_of(bytes);
  if (lines.empty()) refuse_matrix(path);
  if (lines[0].starts_with("Transform")) return of_itk(itk_text_records(lines, path));
  if (lines[0].starts_with("type"))
    return {{Transform(Lta(lines, path).fixed_to_moving_lps())}, Convention::lta};
  const Affine map = matrix_in(lines, path);
  if (from && is_fsl(from)) return {{Transform(map.inverse())}, *from};
  if (from == Convention::niftyreg) return {{Transform(in_other_world(map))}, Convention::niftyreg};
  throw InputError(
      "{} is a plain 4x4 matrix, which does not say its direction or its coordinates\n  give "
      "--from fsl for FLIRT's, "
      "or --from niftyreg for one from fixed to moving RAS points, as NiftyReg and greedy write",
      path.string());
}

void write_matrix(const fs::path& path, const Affine& map, Convention to, const PairGrids& grids,
                  int axes) {
  const auto write = [&](const std::string& bytes) { write_file_atomically(path, bytes); };
  if (to == Convention::lta) return write(Lta::text_of(map, grids));
  if (to == Convention::niftyreg) return write(matrix_text(in_other_world(map)));
  if (is_fsl(to)) {
    return write(matrix_text(fsl_to_lps(grids.fixed.value()).inverse() * map.inverse() *
                             fsl_to_lps(grids.moving.value())));
  }
  const ItkRecord record = to_itk(map, axes);
  const std::string extension = to_lower_case(path.extension().string());
  if (extension_of(path)) return write_itk_hdf5(path, record);
  if (extension == ".mat") {
    return write(matlab_variable(record.type, record.parameters) +
                 matlab_variable("fixed", record.fixed_parameters));
  }
  if (extension != ".tfm" && extension != ".txt") {
    throw InputError(
        "ITK would not read {}\n  end the name with .tfm, .txt, .mat or .h5 for a matrix, or "
        ".nii.gz for a field",
        path.string());
  }
  write(fmt::format("{}\n#Transform 0\nTransform: {}\nParameters: {}\nFixedParameters: {}\n",
                    kItkMark, record.type, fmt::join(record.parameters, " "),
                    fmt::join(record.fixed_parameters, " ")));
}

}  // namespace voxwarp
