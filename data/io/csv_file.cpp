#include "data/io/csv_file.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "core/error.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/input_file.h"
#include "data/io/limits.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kMostColumns = 16'384;

std::string read_text(const fs::path& path) {
  const std::string bytes = InputFile(path).read_up_to(kMostCsvBytes + 1);
  if (std::ssize(bytes) > kMostCsvBytes) {
    throw InputError("{} is too large for a CSV: the limit is {} MiB", path.string(),
                     kMostCsvBytes >> 20);
  }
  UErrorCode status = U_ZERO_ERROR;
  const auto size = static_cast<int>(bytes.size());
  const char* marked = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status);
  std::string text;
  icu::UnicodeString(bytes.data(), size, marked != nullptr ? marked : "UTF-8").toUTF8String(text);
  if (text.find('\0') != std::string::npos) {
    throw InputError("{} is not a text file\n  save it as CSV, in UTF-8", path.string());
  }
  // ICU puts this in place of what it cannot decode.
  if (const std::size_t at = text.find("\ufffd"); at != std::string::npos) {
    throw InputError(
        "{}:{}: this line is not in the encoding UTF-8\n  save the file as UTF-8; in Excel, choose "
        "\"CSV UTF-8\"",
        path.string(), 1 + std::ranges::count(std::string_view(text).substr(0, at), '\n'));
  }
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// Splits text into lines of cells, with quotes as in RFC 4180.
class Splitter {
 public:
  Splitter(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool is_done() const { return rest_.empty(); }

  CsvLine next_line() {
    CsvLine line{.number = ++lines_, .is_split_at_spaces = separator_ == ' '};
    do {
      const std::string cell = next_cell();
      if ((separator_ != ' ' || !cell.empty()) && line.cells.size() < kMostColumns) {
        line.cells.emplace_back(trimmed(cell));
      }
    } while (skip({&separator_, 1}));
    if (!skip("\r\n") && !skip("\n")) skip("\r");
    while (!line.cells.empty() && line.cells.back().empty()) line.cells.pop_back();
    return line;
  }

 private:
  bool skip(std::string_view start) {
    const bool found = rest_.starts_with(start);
    if (found) rest_.remove_prefix(start.size());
    return found;
  }

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string next_cell() {
    while (separator_ != ' ' && skip(" ")) continue;
    std::string cell;
    // A quote that is never closed is text, so that it cannot swallow the lines after it.
    if (rest_.starts_with('"') && rest_.find('"', 1) != std::string_view::npos && skip("\"")) {
      for (cell = take_until("\""); skip("\"\""); cell += take_until("\"")) cell += '"';
      skip("\"");
      lines_ += static_cast<int>(std::ranges::count(cell, '\n'));
    }
    return cell.append(take_until(std::string{separator_, '\r', '\n'}));
  }

  std::string_view rest_;
  char separator_;
  int lines_ = 0;
};

bool is_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && cell.find_first_of("=+-@") == first &&
         !to_number<double>(cell);
}

std::string escaped(const std::string& cell) {
  std::string text = is_formula(cell) ? "'" + cell : cell;
  // Spreadsheets in many countries split at semicolons.
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

}  // namespace

CsvTable read_csv(const fs::path& path, const std::function<bool(const CsvLine&)>& starts_table) {
  constexpr std::size_t kMostTitleLines = 100;
  const std::string text = read_text(path);
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    CsvTable table;
    Index cells = 0;
    for (Splitter splitter(text, separator);
         !splitter.is_done() && table.title.size() <= kMostTitleLines;) {
      CsvLine line = splitter.next_line();
      if (line.cells.empty()) continue;
      if ((cells += std::ssize(line.cells)) > kMostCsvCells)
        throw InputError("{} is too large for a CSV: the limit is {} cells", path.string(),
                         kMostCsvCells);
      const bool is_title = table.lines.empty() && !starts_table(line);
      (is_title ? table.title : table.lines).push_back(std::move(line));
    }
    if (!table.lines.empty()) return table;
  }
  return {};
}

std::string column_name(std::string_view cell) {
  std::string name = to_lower_case(trimmed(cell.substr(cell.starts_with('#') ? 1 : 0)));
  std::ranges::replace_if(
      name, [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
}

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
