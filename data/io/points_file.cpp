#include "data/io/points_file.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/csv_file.h"
#include "data/io/slicer_markups.h"
#include "data/io/warn_once.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// Of x, y and, unless the points lie in a slice, z.
using Columns = std::vector<std::size_t>;

/// With coordinates as the file has them.
struct Listed {
  PointTable table;
  /// If the file says so.
  std::optional<PointSpace> space;
  bool lacks_z = false;
};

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
std::optional<Columns> columns_named(const CsvLine& line, std::string_view letters) {
  // NumPy writes its header as a comment: "# x y z".
  const auto first = line.cells.begin() + (line.cells[0] == "#" && line.is_split_at_spaces ? 1 : 0);
  Columns columns;
  for (const char letter : letters) {
    const auto is_axis = [&](const std::string& cell) {
      std::string name = column_name(cell);
      std::erase_if(name,
                    [](char c) { return std::string_view("_()[]").find(c) != std::string::npos; });
      return name == std::string(1, letter) || name == letter + std::string("mm");
    };
    if (std::ranges::count_if(line.cells, is_axis) != 1) return {};
    columns.push_back(std::ranges::find_if(line.cells, is_axis) - first);
  }
  return columns;
}

/// The columns, and the space if their names give it, as those of Slicer's tables do.
std::optional<std::pair<Columns, std::optional<PointSpace>>> header_of(const CsvLine& line,
                                                                       bool is_slice) {
  if (const auto columns = columns_named(line, "xyz")) return {{*columns, std::nullopt}};
  if (const auto columns = columns_named(line, "lps")) return {{*columns, PointSpace::lps}};
  if (const auto columns = columns_named(line, "ras")) return {{*columns, PointSpace::ras}};
  if (const auto columns = columns_named(line, "xy"); columns && is_slice)
    return {{*columns, std::nullopt}};
  return {};
}

std::string extension_in_lower_case(const fs::path& path) {
  return to_lower_case(path.extension().string());
}

/// The line of an elastix list that counts its points, if there is one.
std::optional<std::size_t> count_in(const std::vector<CsvLine>& title) {
  if (title.empty() || title.back().cells.size() != 1) return std::nullopt;
  const std::optional<int> count = to_number<int>(title.back().cells[0]);
  return count > 0 ? std::optional<std::size_t>(count) : std::nullopt;
}

/// What Slicer and elastix say above their points, or mean when they say nothing.
std::optional<PointSpace> space_in(const CsvTable& table, const fs::path& path) {
  const std::vector<CsvLine>& title = table.title;
  bool is_fcsv = extension_in_lower_case(path) == ".fcsv";
  for (const CsvLine& line : title) {
    std::string text;
    for (const std::string& cell : line.cells) text += to_lower_case(cell);
    std::erase(text, ' ');
    is_fcsv = is_fcsv || text.starts_with("#fiduciallistfile");
    if (text == "point") return PointSpace::lps;
    if (text == "index") return PointSpace::voxel0;
    if (!text.starts_with("#coordinatesystem=")) continue;
    const std::string system = text.substr(text.find('=') + 1);
    if (system == "0" || system == "ras") return PointSpace::ras;
    if (system == "1" || system == "lps") return PointSpace::lps;
    throw InputError("{}:{}: the coordinate system is not LPS or RAS", path.string(), line.number);
  }
  if (title.size() == 1 && count_in(title) == table.lines.size()) return PointSpace::voxel0;
  // Slicer 3 and Plastimatch.
  return is_fcsv ? std::optional(PointSpace::ras) : std::nullopt;
}

/// Slicer's tables have a column `defined`. Its .fcsv has a status, unnamed, after the node's id.
void check_placed(const fs::path& path, const CsvRow& header, const std::vector<CsvLine>& lines) {
  constexpr std::string_view kPlacedStatus = "2";
  const std::size_t defined = std::ranges::find(header, "defined", column_name) - header.begin();
  const std::size_t status = std::ranges::find(header, "associatedNodeID") - header.begin() + 1;
  for (std::size_t n = 0; n < lines.size(); ++n) {
    const std::string_view own = lines[n].cell(status);
    if (lines[n].cell(defined) == "0" || (!own.empty() && own != kPlacedStatus))
      refuse_unplaced(path, n);
  }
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

/// For a table with no header.
void check_start(const fs::path& path, const CsvTable& table, bool has_count) {
  if (const auto count = count_in(table.title); has_count && count && count != table.lines.size()) {
    throw InputError("{} says that it has {} points, and has {}", path.string(), *count,
                     table.lines.size());
  }
  // A first point with a typo must not pass for a title, which would shift every match.
  for (const CsvLine& line : table.title) {
    if (line.cells.size() <= 3 && count_numbers(line) > (has_count ? 1 : 0) && !is_comment(line))
      refuse_row(path, line, "this row is neither a point nor a title");
  }
  if (!table.lines.empty() && table.lines[0].cells == CsvRow{"0", "1", "2"}) {
    throw InputError(
        "{}:{}: 0,1,2 may be a point, or the header that pandas gives an array\n  make the header "
        "x,y,z",
        path.string(), table.lines[0].number);
  }
}

Listed read_table(const fs::path& path, bool is_slice) {
  CsvTable table = read_csv(path, [&](const CsvLine& line) {
    return header_of(line, is_slice) ||
           (count_numbers(line) >= (is_slice ? 2 : 3) && !is_comment(line));
  });
  std::vector<CsvLine>& lines = table.lines;
  Listed listed{.space = space_in(table, path)};
  Columns columns = {0, 1, 2};
  CsvRow header(3);
  if (const auto named = lines.empty() ? std::nullopt : header_of(lines[0], is_slice)) {
    columns = named->first;
    if (named->second) listed.space = named->second;
    header = lines[0].cells;
    if (header[0] == "#" && lines[0].is_split_at_spaces) header.erase(header.begin());
    if (header[0].starts_with("# columns = ")) header[0].erase(0, header[0].find('=') + 2);
    // Some versions of Slicer write two more cells than they name.
    if (listed.space && !named->second) header.resize(header.size() + 2);
    lines.erase(lines.begin());
  } else {
    check_start(path, table, listed.space.has_value());
    if (is_slice && !lines.empty() && lines[0].cells.size() == 2) {
      columns.pop_back();
      header.pop_back();
    }
  }
  listed.lacks_z = columns.size() == 2;
  std::erase_if(lines, is_comment);
  check_one_decimal_sign(path, lines, columns);

  std::vector<bool> is_kept(header.size());
  for (const CsvLine& line : lines) {
    for (std::size_t n = 0; n < std::min(header.size(), line.cells.size()); ++n)
      is_kept[n] = is_kept[n] || (!line.cells[n].empty() && std::ranges::count(columns, n) == 0);
  }
  const auto others_in = [&](const CsvLine& line) {
    CsvRow cells;
    for (std::size_t n = 0; n < header.size(); ++n) {
      if (is_kept[n]) cells.emplace_back(line.cell(n));
    }
    return cells;
  };
  listed.table.others = {others_in({.cells = header})};
  const auto is_name = [](const std::string& cell) { return cell == "label" || cell == "name"; };
  const std::size_t named_at = std::ranges::find_if(header, is_name, column_name) - header.begin();
  for (const CsvLine& line : lines) {
    if (line.cells.size() > header.size()) {
      refuse_row(path, line,
                 fmt::format("this row has {} cells, not {}", line.cells.size(), header.size()));
    }
    Vec3& point = listed.table.points_lps.emplace_back();
    for (int axis = 0; axis < std::ssize(columns); ++axis) {
      const std::string_view cell = line.cell(columns[axis]);
      const std::optional<double> number = parse_number(cell);
      if (!number)
        refuse_row(path, line, fmt::format("{} is \"{}\", not a number", "xyz"[axis], cell));
      point[axis] = *number;
    }
    listed.table.others.push_back(others_in(line));
    if (named_at < header.size()) listed.table.names.emplace_back(line.cell(named_at));
  }
  if (listed.space) check_placed(path, header, lines);
  if (listed.table.others[0].empty()) listed.table.others.clear();
  return listed;
}

}  // namespace

Affine point_space_to_lps(PointSpace space, const Grid& grid) {
  if (space == PointSpace::lps) return {};
  if (space == PointSpace::ras) return kRasToLps;
  return grid.voxel_to_lps * Affine::translation(Vec3::all(space == PointSpace::voxel1 ? -1 : 0));
}

std::string PointTable::name_of(std::size_t point) const {
  const std::string name = !names.empty()   ? names[point]
                           : others.empty() ? ""
                                            : others[point + 1][0];
  return fmt::format("point {}", point + 1) + (name.empty() ? "" : " (" + name + ")");
}

PointTable read_points(const fs::path& path, PointSpace space, const std::optional<Grid>& own,
                       int axes) {
  const Grid grid = own.value_or(Grid{});
  Listed listed = extension_in_lower_case(path) == ".json"
                      ? Listed{read_markups(path), PointSpace::lps}
                      : read_table(path, own ? grid.extent.k == 1 : axes == 2);
  std::vector<Vec3>& points = listed.table.points_lps;
  if (points.empty()) {
    throw InputError("{} has no points\n  each row needs the three numbers x, y, z", path.string());
  }
  const Vec3 sum = std::accumulate(points.begin(), points.end() - 1, Vec3{},
                                   [](const Vec3& a, const Vec3& b) { return a + b; });
  bool ends_with_sum = points.size() > 3 && length(sum - points.back()) < 1e-6 * length(sum);
  const std::string last_name = to_lower_case(listed.table.name_of(points.size() - 1));
  if (ends_with_sum &&
      (last_name.find("(total") != std::string::npos || last_name.ends_with("(sum)"))) {
    ends_with_sum = false;
    points.pop_back();
    if (!listed.table.names.empty()) listed.table.names.pop_back();
    if (!listed.table.others.empty()) listed.table.others.pop_back();
  }
  space = listed.space.value_or(space);
  if (!own && space == PointSpace::voxel0)
    throw InputError("{} is in voxels, and so needs its image\n  give that with --image",
                     path.string());
  const Affine to_lps = point_space_to_lps(space, grid);
  const Affine to_voxel = grid.lps_to_voxel();
  for (Vec3& point : points) {
    // The z at which it lies in the slice.
    if (listed.lacks_z)
      point.z = -to_voxel(to_lps(point)).z / (to_voxel * to_lps).linear.columns[2].z;
    if (!std::isfinite(point.z))
      throw InputError("{} has no z, and its image is not an axial slice\n  add that column",
                       path.string());
    point = to_lps(point);
  }
  if (ends_with_sum && !listed.space && !(own && grid.contains_voxel(to_voxel(points.back())))) {
    throw InputError(
        "{}: the last point is the sum of the others\n  remove that row if it holds totals, and "
        "otherwise move it up",
        path.string());
  }
  if (own) {
    warn_of_points_outside(path, listed.table, grid, "are outside their image",
                           fmt::format("they were read as {}; if that is wrong, set "
                                       "--points_space, or dataset.points_space in a config",
                                       kPointSpaceNames[static_cast<int>(space)]));
  }
  // Those are the settings of another program's viewer, which mean nothing in a plain table.
  if (listed.space) listed.table.others.clear();
  return std::move(listed.table);
}

void warn_of_points_outside(const fs::path& path, const PointTable& table, const Grid& grid,
                            std::string_view problem, std::string_view advice) {
  const std::vector<Vec3>& points = table.points_lps;
  const auto is_outside = [&grid, to_voxel = grid.lps_to_voxel()](const Vec3& point) {
    return !grid.contains_voxel(to_voxel(point));
  };
  const auto first = std::ranges::find_if(points, is_outside);
  if (first == points.end()) return;
  warn_once(fmt::format("{}: {} of {} points {}, the first being {}\n  {}", path.string(),
                        std::ranges::count_if(points, is_outside), points.size(), problem,
                        table.name_of(first - points.begin()), advice));
}

void check_points_output_name(const fs::path& path) {
  constexpr std::array<std::string_view, 4> kKnown{".csv", ".txt", ".fcsv", ".json"};
  if (std::ranges::count(kKnown, extension_in_lower_case(path)) > 0) return;
  throw InputError("cannot write points as {}\n  end the name with .csv, .txt, .fcsv or .mrk.json",
                   path.string());
}

void write_points(const fs::path& path, const PointTable& table, PointSpace space,
                  const Grid& grid) {
  check_points_output_name(path);
  const std::string extension = extension_in_lower_case(path);
  if (extension == ".json") return write_file_atomically(path, markups_text(table));
  if (extension == ".fcsv") return write_file_atomically(path, fcsv_text(table));
  const Affine from_lps = point_space_to_lps(space, grid).inverse();
  std::vector<CsvRow> rows{{"x", "y", "z"}};
  for (const Vec3& lps : table.points_lps) {
    const Vec3 point = from_lps(lps);
    rows.push_back({csv_number(point.x), csv_number(point.y), csv_number(point.z)});
  }
  for (std::size_t n = 0; n < table.others.size(); ++n)
    rows.at(n).insert(rows.at(n).end(), table.others[n].begin(), table.others[n].end());
  write_csv(path, rows);
}

}  // namespace voxwarp
