// CSV as people and spreadsheets save it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

struct CsvLine {
  /// In the file, from 1.
  int number = 0;
  /// In UTF-8 and trimmed. The last one is not empty.
  std::vector<std::string> cells;
  bool is_split_at_spaces = false;

  /// Empty beyond the last cell.
  std::string_view cell(std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

struct CsvTable {
  /// The lines above the table.
  std::vector<CsvLine> title;
  /// From the table's first line on, without the empty ones. Empty if no line starts a table.
  std::vector<CsvLine> lines;
};

/// Reads UTF-8, or what a byte-order mark says, with any line ends. Cells are split at the first of
/// tab, semicolon, comma, bar and space by which some line satisfies `starts_table`.
CsvTable read_csv(const std::filesystem::path& path,
                  const std::function<bool(const CsvLine&)>& starts_table);

/// A header's cell in lower case, with underscores between its words: "Fixed Label" is fixed_label.
std::string column_name(std::string_view cell);

using CsvRow = std::vector<std::string>;

/// Nine significant digits, enough for any float. NaN, which stands for a value that could not be
/// computed, is an empty cell.
std::string csv_number(double value);

/// One line, quoted as RFC 4180 says. A cell that a spreadsheet would run as a formula gets an
/// apostrophe in front, which keeps it text.
std::string csv_line(const CsvRow& cells);

/// Replaces the file atomically. The first row is the header.
void write_csv(const std::filesystem::path& path, const std::vector<CsvRow>& rows);

}  // namespace voxwarp
