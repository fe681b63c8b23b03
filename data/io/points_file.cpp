#include "data/io/points_file.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/error.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/csv_file.h"
#include "data/io/warn_once.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

using Columns = std::array<std::size_t, 3>;

// With a decimal point or a decimal comma.
std::optional<double> parse_number(std::string_view cell) {
  constexpr std::string_view kMinusSign = "\xe2\x88\x92";
  std::string text(cell.substr(cell.starts_with('+') ? 1 : 0));
  if (text.starts_with(kMinusSign)) text.replace(0, kMinusSign.size(), "-");
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = to_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

Index count_numbers(const CsvLine& line) {
  return std::ranges::count_if(
      line.cells, [](const std::string& cell) { return parse_number(cell).has_value(); });
}

// Not every # starts one: a point may be named #1, and a spreadsheet's errors look like #REF!.
bool is_comment(const CsvLine& line) {
  return line.cells[0] == "#" || line.cells[0].starts_with("# ");
}

// A unit may follow the letter, as in "X (mm)".
std::optional<Columns> header_columns(const CsvLine& line) {
  // NumPy writes its header as a comment: "# x y z".
  const auto first = line.cells.begin() + (line.cells[0] == "#" && line.is_split_at_spaces ? 1 : 0);
  Columns columns{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto is_axis = [&](const std::string& cell) {
      std::string name = column_name(cell);
      std::erase_if(name,
                    [](char c) { return std::string_view("_()[]").find(c) != std::string::npos; });
      const std::string letter(1, "xyz"[axis]);
      return name == letter || name == letter + "mm";
    };
    if (std::ranges::count_if(line.cells, is_axis) != 1) return {};
    columns[axis] = std::ranges::find_if(line.cells, is_axis) - first;
  }
  return columns;
}

[[noreturn]] void refuse_row(const fs::path& path, const CsvLine& line, std::string_view found) {
  throw InputError(
      "{}:{}: {}\n  a row has the three numbers x, y, z; other columns need a header that names x, "
      "y and z",
      path.string(), line.number, found);
}

// In a file with decimal points, "1,234" may mean a thousand.
void check_one_decimal_sign(const fs::path& path, const std::vector<CsvLine>& lines,
                            const Columns& columns) {
  std::string_view with_point;
  std::string_view with_comma;
  for (const CsvLine& line : lines) {
    for (const std::size_t column : columns) {
      const std::string_view cell = line.cell(column);
      if (cell.find('.') != std::string_view::npos) with_point = cell;
      if (cell.find(',') != std::string_view::npos) with_comma = cell;
    }
    if (with_point.empty() || with_comma.empty()) continue;
    throw InputError(
        "{}:{}: the file has both {} and {}\n  use one decimal sign, and none for thousands",
        path.string(), line.number, with_point, with_comma);
  }
}

std::vector<Vec3> read_coordinates(const fs::path& path) {
  CsvTable table = read_csv(path, [](const CsvLine& line) {
    return header_columns(line) || (count_numbers(line) >= 3 && !is_comment(line));
  });
  std::vector<CsvLine>& lines = table.lines;
  Columns columns = {0, 1, 2};
  std::size_t width = 3;
  if (const auto named = lines.empty() ? std::nullopt : header_columns(lines[0])) {
    columns = *named;
    width = lines[0].cells.size();
    lines.erase(lines.begin());
  } else {
    // A first point with a typo must not pass for a title, which would shift every match.
    for (const CsvLine& line : table.title) {
      if (line.cells.size() <= 3 && count_numbers(line) > 0 && !is_comment(line)) {
        refuse_row(path, line, "this row is neither a point nor a title");
      }
    }
  }
  std::erase_if(lines, is_comment);
  if (lines.empty()) {
    throw InputError("{} has no points\n  each row needs the three numbers x, y, z", path.string());
  }

  check_one_decimal_sign(path, lines, columns);
  std::vector<Vec3> points;
  for (const CsvLine& line : lines) {
    if (line.cells.size() > width) {
      refuse_row(path, line,
                 fmt::format("this row has {} cells, not {}", line.cells.size(), width));
    }
    Vec3& point = points.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      const std::string_view cell = line.cell(columns[axis]);
      const std::optional<double> number = parse_number(cell);
      if (!number)
        refuse_row(path, line, fmt::format("{} is \"{}\", not a number", "xyz"[axis], cell));
      point[axis] = *number;
    }
  }
  return points;
}

}  // namespace

Affine point_space_to_lps(PointSpace space, const Grid& grid) {
  if (space == PointSpace::lps) return {};
  if (space == PointSpace::ras) return kRasToLps;
  return grid.voxel_to_lps * Affine::translation(Vec3::all(space == PointSpace::voxel1 ? -1 : 0));
}

std::vector<Vec3> read_points(const fs::path& path, PointSpace space, const Grid& grid) {
  std::vector<Vec3> points = read_coordinates(path);
  std::ranges::transform(points, points.begin(), point_space_to_lps(space, grid));
  const auto is_outside = [&grid, to_voxel = grid.lps_to_voxel()](const Vec3& point) {
    return !grid.contains_voxel(to_voxel(point));
  };
  if (const Index outside = std::ranges::count_if(points, is_outside); outside > 0) {
    warn_once(
        fmt::format("{}: {} of {} points are outside their image, the first being point {}\n"
                    "  they were read as {}; --points_space or dataset.points_space names another",
                    path.string(), outside, points.size(),
                    std::ranges::find_if(points, is_outside) - points.begin() + 1,
                    kPointSpaceNames[static_cast<int>(space)]));
  }
  return points;
}

void write_points(const fs::path& path, const std::vector<Vec3>& points_lps, PointSpace space,
                  const Grid& grid, const std::vector<double>& errors_mm) {
  expect(errors_mm.empty() || errors_mm.size() == points_lps.size(),
         "write_points: {} errors for {} points", errors_mm.size(), points_lps.size());
  const Affine from_lps = point_space_to_lps(space, grid).inverse();
  std::string text = errors_mm.empty() ? "x,y,z\n" : "x,y,z,error_mm\n";
  for (std::size_t n = 0; n < points_lps.size(); ++n) {
    const Vec3 point = from_lps(points_lps[n]);
    text += fmt::format("{:.9g},{:.9g},{:.9g}", point.x, point.y, point.z);
    text += errors_mm.empty() ? "\n" : fmt::format(",{:.9g}\n", errors_mm[n]);
  }
  write_file_atomically(path, text);
}

}  // namespace voxwarp
