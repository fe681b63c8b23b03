#include "deepreg/metric_tables.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>

#include "data/io/csv_writer.h"
#include "engine/metrics/summary_statistics.h"

namespace voxwarp {
namespace {

double value_of(const Metrics& row, std::string_view name) {
  const auto found = row.find(name);
  return found == row.end() ? NAN : found->second;
}

int label_of(const Metrics& row) { return static_cast<int>(row.at("label_index")); }

Statistics statistics_of(const std::vector<Metrics>& rows, const DeepRegColumn& column) {
  return Statistics::of(rows, [&](const Metrics& row) { return value_of(row, column.name); });
}

std::vector<CsvRow> every_score(const std::vector<DeepRegPair>& pairs) {
  std::vector<CsvRow> rows(1);
  for (const DeepRegColumn& column : kDeepRegColumns) rows[0].emplace_back(column.name);
  rows[0].insert(rows[0].end(), {"pair_index", "label_index"});
  for (const DeepRegPair& pair : pairs) {
    for (const Metrics& score : pair.rows) {
      CsvRow& row = rows.emplace_back();
      for (const DeepRegColumn& column : kDeepRegColumns)
        row.push_back(csv_number(value_of(score, column.name)));
      row.push_back(fmt::format("[{}]", fmt::join(pair.indices, ", ")));
      row.push_back(std::to_string(label_of(score)));
    }
  }
  return rows;
}

std::vector<CsvRow> per_label(const std::vector<Metrics>& scores) {
  std::vector<CsvRow> rows{{"label_index"}};
  for (const DeepRegColumn& column : kDeepRegColumns) {
    for (const char* statistic : {"mean", "median", "std"}) {
      rows[0].push_back(fmt::format("{}_{}", column.name, statistic));
    }
  }
  std::map<int, std::vector<Metrics>> by_label;
  for (const Metrics& score : scores) by_label[label_of(score)].push_back(score);
  for (const auto& [label, its_scores] : by_label) {
    CsvRow& row = rows.emplace_back(CsvRow{std::to_string(label)});
    for (const DeepRegColumn& column : kDeepRegColumns) {
      const Statistics statistics = statistics_of(its_scores, column);
      row.insert(row.end(), {csv_number(statistics.mean()), csv_number(statistics.quantile(0.5)),
                             csv_number(statistics.standard_deviation())});
    }
  }
  return rows;
}

std::vector<CsvRow> overall(const std::vector<Metrics>& scores) {
  std::vector<CsvRow> rows;
  for (const char* name : {"", "count", "mean", "std", "min", "25%", "50%", "75%", "max"}) {
    rows.push_back({name});
  }
  for (const DeepRegColumn& column : kDeepRegColumns) {
    const Statistics statistics = statistics_of(scores, column);
    auto row = rows.begin();
    row->emplace_back(column.name);
    (++row)->push_back(csv_number(statistics.count()));
    (++row)->push_back(csv_number(statistics.mean()));
    (++row)->push_back(csv_number(statistics.standard_deviation()));
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      (++row)->push_back(csv_number(statistics.quantile(share)));
    }
  }
  return rows;
}

}  // namespace

void write_deepreg_tables(const std::filesystem::path& folder,
                          const std::vector<DeepRegPair>& pairs) {
  std::vector<Metrics> scores;
  for (const DeepRegPair& pair : pairs) {
    scores.insert(scores.end(), pair.rows.begin(), pair.rows.end());
  }
  write_csv(folder / kDeepRegTables[0], every_score(pairs));
  write_csv(folder / kDeepRegTables[1], per_label(scores));
  write_csv(folder / kDeepRegTables[2], overall(scores));
}

}  // namespace voxwarp
