#include "deepreg/metric_tables.h"

#include <fmt/ranges.h>

#include <map>

#include "data/io/csv_writer.h"
#include "engine/metrics/summary_statistics.h"

namespace voxwarp {
namespace {

struct Column {
  std::string_view name;
  double DeepRegScore::*figure;
};

constexpr std::array<Column, 3> kColumns{{{"image_ssd", &DeepRegScore::image_ssd},
                                          {"label_binary_dice", &DeepRegScore::label_binary_dice},
                                          {"label_tre", &DeepRegScore::label_tre}}};

std::vector<CsvRow> every_score(const std::vector<DeepRegPair>& pairs) {
  std::vector<CsvRow> rows(1);
  for (const Column& column : kColumns) rows[0].emplace_back(column.name);
  rows[0].insert(rows[0].end(), {"pair_index", "label_index"});
  for (const DeepRegPair& pair : pairs) {
    for (const DeepRegScore& score : pair.scores) {
      CsvRow& row = rows.emplace_back();
      for (const Column& column : kColumns) row.push_back(csv_number(score.*column.figure));
      row.push_back(fmt::format("[{}]", fmt::join(pair.indices, ", ")));
      row.push_back(std::to_string(score.label_index));
    }
  }
  return rows;
}

std::vector<CsvRow> per_label(const std::vector<DeepRegScore>& scores) {
  std::vector<CsvRow> rows{{"label_index"}};
  for (const Column& column : kColumns) {
    for (const char* statistic : {"mean", "median", "std"}) {
      rows[0].push_back(fmt::format("{}_{}", column.name, statistic));
    }
  }
  std::map<int, std::vector<DeepRegScore>> by_label;
  for (const DeepRegScore& score : scores) by_label[score.label_index].push_back(score);
  for (const auto& [label, its_scores] : by_label) {
    CsvRow& row = rows.emplace_back(CsvRow{std::to_string(label)});
    for (const Column& column : kColumns) {
      const Statistics statistics = Statistics::of(its_scores, column.figure);
      row.insert(row.end(), {csv_number(statistics.mean()), csv_number(statistics.quantile(0.5)),
                             csv_number(statistics.standard_deviation())});
    }
  }
  return rows;
}

std::vector<CsvRow> overall(const std::vector<DeepRegScore>& scores) {
  std::vector<CsvRow> rows;
  for (const char* name : {"", "count", "mean", "std", "min", "25%", "50%", "75%", "max"}) {
    rows.push_back({name});
  }
  for (const Column& column : kColumns) {
    const Statistics statistics = Statistics::of(scores, column.figure);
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
  std::vector<DeepRegScore> scores;
  for (const DeepRegPair& pair : pairs) {
    scores.insert(scores.end(), pair.scores.begin(), pair.scores.end());
  }
  write_csv(folder / kDeepRegTables[0], every_score(pairs));
  write_csv(folder / kDeepRegTables[1], per_label(scores));
  write_csv(folder / kDeepRegTables[2], overall(scores));
}

}  // namespace voxwarp
