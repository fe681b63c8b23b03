#include "data/io/csv_writer.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "data/io/atomic_file.h"

namespace voxwarp {
namespace {

bool is_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || cell.find_first_of("=+-@") != first) return false;
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error != std::errc{} || end != cell.data() + cell.size();
}

std::string escaped(const std::string& cell) {
  std::string text = is_formula(cell) ? "'" + cell : cell;
  // Spreadsheets in many countries split at semicolons.
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

}  // namespace

std::string csv_number(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.9g}", value);
}

std::string csv_line(const CsvRow& cells) {
  std::string line;
  for (const std::string& cell : cells)
    line += (&cell == &cells.front() ? "" : ",") + escaped(cell);
  return line + "\n";
}

void write_csv(const std::filesystem::path& path, const std::vector<CsvRow>& rows) {
  std::string text;
  for (const CsvRow& row : rows) text += csv_line(row);
  write_file_atomically(path, text);
}

}  // namespace voxwarp
