#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace voxwarp {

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
