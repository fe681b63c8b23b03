#include "engine/training/metrics_file.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "data/io/csv_writer.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

const CsvRow kLeadingColumns = {"epoch", "step", "split", "seconds"};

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

std::optional<std::vector<MetricsRow>> parse_rows(std::istream& file) {
  const auto next_cells = [&] {
    std::string line;
    std::getline(file, line);
    return split_at_commas(line);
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

}  // namespace

std::vector<MetricsRow> read_metrics(const fs::path& path, int epochs) {
  std::ifstream file(path);
  if (!file) return {};
  if (auto rows = parse_rows(file)) {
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

void write_metrics(const fs::path& path, const std::vector<MetricsRow>& rows,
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
  for (const MetricsRow& row : rows) {
    CsvRow& line = lines.emplace_back(CsvRow{std::to_string(row.epoch), std::to_string(row.step),
                                             row.split, fmt::format("{:.3f}", row.seconds)});
    for (const std::string& name : columns) {
      line.push_back(row.metrics.contains(name) ? csv_number(row.metrics.at(name)) : "");
    }
  }
  write_csv(path, lines);
}

}  // namespace voxwarp
