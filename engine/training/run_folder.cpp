#include "engine/training/run_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <optional>
#include <set>
#include <system_error>

#include "core/log.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/csv_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

const CsvRow kLeadingColumns = {"epoch", "step", "split", "seconds"};

CsvRow cells_of(const MetricsRow& row, const Lines& columns) {
  CsvRow cells{std::to_string(row.epoch), std::to_string(row.step), row.split,
               fmt::format("{:.3f}", row.seconds)};
  for (const std::string& name : columns)
    cells.push_back(row.metrics.contains(name) ? csv_number(row.metrics.at(name)) : "");
  return cells;
}

std::optional<MetricsRow> parse_row(const CsvRow& header, const CsvRow& cells) {
  if (cells.size() != header.size()) return {};
  const auto epoch = to_number<int>(cells[0]);
  const auto step = to_number<std::int64_t>(cells[1]);
  const auto seconds = to_number<double>(cells[3]);
  if (!epoch || !step || !seconds) return {};
  MetricsRow row{*epoch, *step, cells[2], *seconds};
  for (std::size_t n = kLeadingColumns.size(); n < cells.size(); ++n) {
    if (cells[n].empty()) continue;
    const auto value = to_number<double>(cells[n]);
    if (!value) return {};
    row.metrics[header[n]] = *value;
  }
  return row;
}

}  // namespace

std::optional<std::vector<MetricsRow>> parse_metrics(const fs::path& path) {
  std::ifstream file(path);
  const auto next_cells = [&] {
    std::string line;
    std::getline(file, line);
    // A process that is killed as it appends leaves a last line with no end.
    return file.eof() ? CsvRow{} : split_at_commas(line);
  };
  const CsvRow header = next_cells();
  if (std::ranges::mismatch(kLeadingColumns, header).in1 != kLeadingColumns.end()) return {};
  std::vector<MetricsRow> rows;
  while (file) {
    const CsvRow cells = next_cells();
    if (cells.empty()) continue;
    const std::optional<MetricsRow> row = parse_row(header, cells);
    if (!row) return {};
    rows.push_back(*row);
  }
  return rows;
}

bool RunFolder::holds_a_run() const {
  std::error_code absent;
  return fs::exists(config(), absent) || fs::exists(metrics(), absent) ||
         (fs::exists(saves().path, absent) && !fs::is_empty(saves().path, absent));
}

std::vector<MetricsRow> read_metrics(const fs::path& path, int epochs) {
  if (!std::ifstream(path)) return {};
  if (auto rows = parse_metrics(path)) {
    std::erase_if(*rows, [&](const MetricsRow& row) { return row.epoch > epochs; });
    return *rows;
  }
  fs::path kept = path;
  while (fs::exists(kept)) kept += ".old";
  fs::rename(path, kept);
  log_warning("{} was changed by another program; it is kept as {}, and a new one begins",
              path.string(), kept.filename().string());
  return {};
}

bool append_metrics(const fs::path& path, const std::vector<MetricsRow>& rows,
                    const Lines& columns) {
  std::string text;
  for (const MetricsRow& row : rows) {
    const auto is_held = [&](const std::string& name) { return row.metrics.contains(name); };
    if (columns.empty() || std::ranges::count_if(columns, is_held) < std::ssize(row.metrics))
      return false;
    text += csv_line(cells_of(row, columns));
  }
  return exists(path) && (std::ofstream(path, std::ios::app) << text).flush();
}

Lines write_metrics(const fs::path& path, const std::vector<MetricsRow>& rows,
                    const std::vector<std::string>& metric_names) {
  std::set<std::string> held;
  for (const MetricsRow& row : rows) {
    for (const auto& metric : row.metrics) held.insert(metric.first);
  }
  std::vector<std::string> columns;
  for (const std::string& name : metric_names) {
    if (held.erase(name) > 0) columns.push_back(name);
  }
  columns.insert(columns.end(), held.begin(), held.end());

  std::vector<CsvRow> lines{kLeadingColumns};
  lines[0].insert(lines[0].end(), columns.begin(), columns.end());
  for (const MetricsRow& row : rows) lines.push_back(cells_of(row, columns));
  write_csv(path, lines);
  return columns;
}

}  // namespace voxwarp
