#include "engine/prediction/result_folder.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/csv_file.h"
#include "engine/metrics/metric_table.h"
#include "engine/metrics/verdict.h"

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

namespace fs = std::filesystem;

Paths inputs_of(const PairTask& task) {
  Paths paths = task.initial.files;
  for (const ScanFiles* scan : {&task.files.moving, &task.files.fixed}) {
    for (const VolumeSource& source : sources_of(*scan)) paths.push_back(source.path);
  }
  return paths;
}

void append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

void write_pair_record(const std::filesystem::path& file, const PairRecord& record) {
  json all = {{"id", record.id},
              {"method_digest", record.method_digest},
              {"request_digest", record.request_digest},
              {"build", record.build},
              {"files", record.files},
              {"labels", json::array()},
              {"stages", json::array()},
              {kObservedKey, record.observed}};
  all.update(json(record.scores.pair));
  for (const auto& [label, metrics] : record.scores.labels)
    all["labels"].emplace_back(metrics)["label"] = label;
  for (const auto& [name, was_kept, image_loss, figures] : record.stages)
    all["stages"].emplace_back(figures).update(
        {{"name", name}, {"kept", was_kept}, {"loss", image_loss}});
  // An id from a spreadsheet need not be UTF-8.
  write_file_atomically(file, all.dump(1, ' ', false, json::error_handler_t::replace));
}

}  // namespace

std::optional<PairRecord> read_pair_record(const std::filesystem::path& file) try {
  const json all = json::parse(std::ifstream(file));
  PairRecord record{all.at("id"),    all.at("method_digest"), all.at("request_digest"),
                    all.at("build"), all.at("files"),         {numbers_in(all)}};
  for (const json& label : all.at("labels")) {
    (record.scores.labels[label.at("label")] = numbers_in(label)).erase("label");
  }
  for (const json& row : all.at(kObservedKey)) record.observed.push_back(numbers_in(row));
  for (const json& stage : all.at("stages"))
    record.stages.push_back(
        {stage.at("name"), stage.at("kept"), stage.at("loss"), numbers_in(stage)});
  return record;
} catch (const json::exception&) {
  return std::nullopt;
}

std::vector<CsvRow> metrics_table(const std::vector<PairRecord>& records) {
  CsvRow columns;
  for (const Metric& metric : kMetrics) {
    if (metric.has_before) columns.push_back(metric.name_before());
    if (metric.is_scored) columns.emplace_back(metric.name);
  }
  std::vector<CsvRow> rows{{"pair", "label"}};
  rows[0].insert(rows[0].end(), columns.begin(), columns.end());
  rows[0].emplace_back("verdict");
  for (const PairRecord& record : records) {
    const std::string verdict = verdict_on(record.scores);
    const auto add_row = [&](const std::string& label, Metrics metrics) {
      metrics.insert(record.scores.pair.begin(), record.scores.pair.end());
      CsvRow& row = rows.emplace_back(CsvRow{record.id, label});
      for (const std::string& name : columns)
        row.push_back(metrics.contains(name) ? csv_number(metrics[name]) : "");
      row.push_back(verdict);
    };
    if (record.scores.labels.empty()) add_row("", {});
    for (const auto& [label, metrics] : record.scores.labels)
      add_row(std::to_string(label), metrics);
  }
  return rows;
}

std::vector<CsvRow> stages_table(const std::vector<PairRecord>& records) {
  const CsvRow columns{"stiffness",         "spacing_mm", "agreement",
                       "confirmed_percent", "dice",       "tre_mm"};
  std::vector<CsvRow> rows{{"pair", "stage", "kept", "loss"}};
  rows[0].insert(rows[0].end(), columns.begin(), columns.end());
  for (const PairRecord& record : records) {
    for (const auto& [name, was_kept, image_loss, figures] : record.stages) {
      CsvRow& row = rows.emplace_back(CsvRow{record.id, name, was_kept ? "yes" : "no", image_loss});
      for (const std::string& column : columns)
        row.push_back(figures.contains(column) ? csv_number(figures.at(column)) : "");
    }
  }
  return rows;
}

ResultFolder::ResultFolder(const PredictionPlan& plan, std::string_view identity,
                           const PredictionObservers& observers)
    : plan_(plan), observers_(observers), method_digest_(digest_of(identity)) {
  std::error_code missing;
  if (fs::exists(plan.folder / "config.yaml", missing) &&
      fs::exists(plan.folder / "save", missing)) {
    throw InputError(
        "{} holds a training run, with its own metrics.csv and report.html\n  choose another --out",
        plan.folder.string());
  }
  Paths read = plan.other_inputs;
  for (const PairTask& task : plan.pairs) append(read, inputs_of(task));
  const InputSet inputs(read);
  const Paths written = outputs();
  for (const fs::path& output : written) inputs.refuse_to_replace(output);
  for (const fs::path& output : written) {
    if (plan.earlier != EarlierResults::refuse || !fs::exists(output, missing)) continue;
    throw InputError(
        "there are earlier results, such as {}\n  choose another folder, or give {}--overwrite to "
        "replace them",
        output.string(), plan.can_resume ? "--resume to complete them or " : "");
  }
}

Paths ResultFolder::outputs() const {
  Paths paths = summaries();
  for (const PairTask& task : plan_.pairs) append(paths, outputs_of(task));
  return paths;
}

std::string ResultFolder::request_digest(const PairTask& task) const {
  const SavedVolumes& saved = plan_.saved;
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {}", saved.transform, saved.warped_image,
      saved.warped_label, saved.jacobian, saved.inverse, static_cast<int>(plan_.point_space),
      saved.network_volumes, saved.network_slices, task.files.moving.image.h5_dataset,
      task.files.fixed.image.h5_dataset, plan_.fill.value_or(NAN),
      static_cast<int>(task.initial.from.value_or(Convention::itk)));
  if (saved.error) text += " error";
  if (saved.log_jacobian) text += " log_jacobian";
  // The same file means another thing as a label than as a mask.
  for (const ScanFiles* scan : {&task.files.moving, &task.files.fixed})
    text += fmt::format(" {} {} {}", !!scan->label, !!scan->mask, !!scan->points);
  const std::scoped_lock lock(input_digests_mutex_);
  for (const fs::path& path : inputs_of(task)) {
    std::string& digest = input_digests_[path];
    if (digest.empty()) digest = digest_of_files(path);
    text += " " + digest;
  }
  return digest_of(text);
}

bool ResultFolder::is_complete(const PairTask& task) const {
  const fs::path folder = plan_.folder_of(task);
  const std::optional<PairRecord> record = read_pair_record(folder / kRecordFile);
  if (!record || record->build != plan_.build) return false;
  if (record->method_digest != method_digest_) {
    std::string overwriter;
    std::ifstream(plan_.folder / kOverwritingFile) >> overwriter;
    if (overwriter == method_digest_) return false;
    throw InputError(
        "the results in {} come from another model or other settings, so --resume would mix the "
        "two\n  choose another folder, or give --overwrite instead",
        folder.string());
  }
  const auto is_intact = [&](const auto& file) {
    return digest_of_files((folder / file.first).lexically_normal()) == file.second;
  };
  return record->request_digest == request_digest(task) &&
         std::ranges::all_of(record->files, is_intact);
}

bool ResultFolder::has_summaries() const {
  return std::ranges::any_of(summaries(), [](const fs::path& file) { return exists(file); });
}

PairRecord ResultFolder::new_record(const PairTask& task) const {
  return {task.files.id, method_digest_, request_digest(task), plan_.build};
}

void ResultFolder::commit(const PairTask& task, PairOutput& output) const {
  for (const fs::path& file : output.files.files()) {
    output.record.files[file.lexically_relative(output.folder)] =
        digest_of_files(StagedFiles::place_of(file));
  }
  write_pair_record(output.files.stage(output.folder / kRecordFile), output.record);
  Paths outdated = summaries();
  append(outdated, outputs_of(task));
  output.files.commit(outdated);
}

void ResultFolder::warn_of_other_pairs() const {
  std::set<std::string> others;
  std::error_code missing;
  for (const fs::path& entry : fs::directory_iterator(plan_.folder, missing)) {
    if (exists(entry / kRecordFile, missing)) others.insert(entry.filename());
  }
  for (const PairTask& task : plan_.pairs) others.erase(plan_.folder_of(task).filename());
  if (others.empty()) return;
  constexpr std::size_t kMostNamed = 20;
  std::vector<std::string_view> names(others.begin(), others.end());
  names.resize(std::min(names.size(), kMostNamed));
  log_warning(
      "{} also holds the earlier results of {}, which the tables and the report leave out: {}{}\n"
      "  remove those folders if they are not wanted",
      plan_.folder.string(), counted(others.size(), fmt::format("other {}", plan_.noun)),
      join_names(names), others.size() > kMostNamed ? " and more" : "");
}

void ResultFolder::begin_overwriting() const {
  write_file_atomically(plan_.folder / kOverwritingFile, method_digest_);
}

void ResultFolder::end_overwriting() const { fs::remove(plan_.folder / kOverwritingFile); }

Paths ResultFolder::summaries() const {
  Paths paths{plan_.folder / kMetricsFile, plan_.folder / kStagesFile};
  for (const PredictionObserver* observer : observers_) append(paths, observer->summary_files());
  return paths;
}

Paths ResultFolder::outputs_of(const PairTask& task) const {
  Paths paths;
  for (const std::string_view name : kPairOutputs) paths.push_back(plan_.folder_of(task) / name);
  for (const PredictionObserver* observer : observers_) append(paths, observer->pair_files(task));
  return paths;
}

}  // namespace voxwarp
