#include "engine/prediction/pair_record.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "data/io/atomic_file.h"
#include "data/io/csv_writer.h"
#include "engine/metrics/metric_table.h"

namespace voxwarp {
namespace {

using nlohmann::json;

constexpr const char* kObservedKey = "deepreg";

/// JSON has no NaN, so what could not be computed is null or absent.
Metrics numbers_in(const json& object) {
  Metrics metrics;
  for (const auto& item : object.items()) {
    if (item.value().is_number()) metrics[item.key()] = item.value();
  }
  return metrics;
}

}  // namespace

void write_pair_record(const std::filesystem::path& file, const PairRecord& record) {
  json all = {{"id", record.id},
              {"method_digest", record.method_digest},
              {"request_digest", record.request_digest},
              {"files", record.files},
              {"labels", json::array()},
              {kObservedKey, record.observed}};
  all.update(json(record.scores.pair));
  for (const auto& [label, metrics] : record.scores.labels)
    all["labels"].emplace_back(metrics)["label"] = label;
  // An id from a spreadsheet need not be UTF-8.
  write_file_atomically(file, all.dump(1, ' ', false, json::error_handler_t::replace));
}

std::optional<PairRecord> read_pair_record(const std::filesystem::path& file) try {
  const json all = json::parse(std::ifstream(file));
  PairRecord record{all.at("id"),
                    all.at("method_digest"),
                    all.at("request_digest"),
                    all.at("files"),
                    {numbers_in(all)}};
  for (const json& label : all.at("labels")) {
    (record.scores.labels[label.at("label")] = numbers_in(label)).erase("label");
  }
  for (const json& row : all.at(kObservedKey)) record.observed.push_back(numbers_in(row));
  return record;
} catch (const json::exception&) {
  return std::nullopt;
}

void write_metrics_table(const std::filesystem::path& file,
                         const std::vector<PairRecord>& records) {
  CsvRow columns;
  for (const Metric& metric : kMetrics) {
    if (metric.has_before) columns.push_back(metric.name_before());
    if (metric.is_scored) columns.emplace_back(metric.name);
  }
  std::vector<CsvRow> rows{{"pair", "label"}};
  rows[0].insert(rows[0].end(), columns.begin(), columns.end());
  for (const PairRecord& record : records) {
    const auto add_row = [&](const std::string& label, Metrics metrics) {
      metrics.insert(record.scores.pair.begin(), record.scores.pair.end());
      CsvRow& row = rows.emplace_back(CsvRow{record.id, label});
      for (const std::string& name : columns)
        row.push_back(metrics.contains(name) ? csv_number(metrics[name]) : "");
    };
    if (record.scores.labels.empty()) add_row("", {});
    for (const auto& [label, metrics] : record.scores.labels)
      add_row(std::to_string(label), metrics);
  }
  write_csv(file, rows);
}

}  // namespace voxwarp
