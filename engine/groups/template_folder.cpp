#include "engine/groups/template_folder.h"

#include <fmt/ranges.h>
#include <algorithm>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "engine/groups/scan_names.h"
#include "engine/groups/unbiased_template.h"
#include "engine/groups/volume_table.h"
#include "engine/prediction/result_folder.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// Holds a folder for each set of scans and settings, so that a mistyped --resume loses nothing.
constexpr std::string_view kJournals = ".rounds";
constexpr std::string_view kDigestFile = ".template";

bool holds_result_of_template(const fs::path& folder) {
  const auto record = nlohmann::json::parse(std::ifstream(folder / kRecordFile), nullptr, false);
  return record.contains("method_digest") &&
         record["method_digest"] == digest_of(kTemplateIdentity);
}

bool has_all_results(const PredictionPlan& plan) {
  const auto is_whole = [&](const PairTask& task) {
    const fs::path folder = plan.folder_of(task);
    const std::optional<PairRecord> record = read_pair_record(folder / kRecordFile);
    return record && holds_result_of_template(folder) &&
           std::ranges::all_of(record->files,
                               [&](const auto& file) { return exists(folder / file.first); });
  };
  return std::ranges::all_of(plan.pairs, is_whole) && exists(plan.folder / kMetricsFile) &&
         (!plan.pairs[0].files.fixed.label || exists(VolumeTable(plan).summary_files()[0]));
}

}  // namespace

PredictionPlan plan_template(const Paths& images, const Paths& labels, const fs::path& folder) {
  if (images.size() < 2) throw InputError("a template needs at least two images");
  if (!labels.empty() && labels.size() != images.size()) {
    throw InputError(
        "--labels names {} for {}\n  give one for each scan, in the same order, or the word none "
        "for a scan that has no label",
        counted(labels.size(), "file"), counted(images.size(), "scan"));
  }
  PredictionPlan plan{.folder = folder, .noun = "scan"};
  for (const std::string& name : distinct_names(images)) {
    const std::size_t n = plan.pairs.size();
    PairFiles files{name, {images[n]}, {folder / kTemplateFile}};
    if (!labels.empty()) files.fixed.label = folder / kTemplateLabelFile;
    if (!labels.empty() && !labels[n].empty()) files.moving.label = labels[n];
    plan.pairs.push_back({files});
  }
  return plan;
}

TemplateFolder::TemplateFolder(const PredictionPlan& plan, const std::string& settings,
                               const PredictionObservers& observers)
    : folder_(plan.folder),
      outdated_{folder_ / kTemplateFile, folder_ / kTemplateLabelFile, folder_ / kDigestFile},
      draft_(plan) {
  Paths inputs = plan.other_inputs;
  std::set<std::string> scans;
  std::set<std::string> extras;
  for (const fs::path& file : inputs) extras.insert(digest_of_files(file));
  for (const PairTask& task : plan.pairs) {
    const ScanFiles& scan = task.files.moving;
    scans.insert(task.files.id + digest_of_files(inputs.emplace_back(scan.image.path)));
    if (scan.label)
      extras.insert(task.files.id + digest_of_files(inputs.emplace_back(scan.label->path)));
  }
  const InputSet guarded(inputs);
  for (const fs::path& file : outdated_) guarded.refuse_to_replace(file);
  const std::string rounds = fmt::format("{} {} {}", plan.build, settings, fmt::join(scans, " "));
  journal_ = folder_ / kJournals / digest_of(rounds);
  const SavedVolumes& saved = plan.saved;
  digest_ =
      digest_of(fmt::format("{} {} {} {} {} {} {} {} {}", rounds, fmt::join(extras, " "),
                            plan.fill.value_or(NAN), saved.transform, saved.warped_image,
                            saved.warped_label, saved.jacobian, saved.log_jacobian, saved.error));

  const bool resumes = plan.earlier == EarlierResults::resume;
  std::string earlier;
  std::ifstream(folder_ / kDigestFile) >> earlier;
  const bool has_template = exists(outdated_[0]);
  is_complete_ = resumes && has_template && earlier == digest_ && has_all_results(plan);
  const bool may_replace =
      plan.earlier == EarlierResults::overwrite || (resumes && exists(journal_));
  if (has_template && !may_replace && !is_complete_) {
    throw InputError("{} holds a template already{}\n  choose another folder, or give --overwrite",
                     folder_.string(),
                     resumes ? ", which lacks files, or is of other scans, flags or software" : "");
  }
  if (plan.earlier == EarlierResults::refuse && exists(journal_)) {
    throw InputError(
        "{} holds the registrations of a template that was interrupted\n  give --resume to go on "
        "from them, or --overwrite to start again",
        folder_.string());
  }
  if (!resumes) fs::remove_all(journal_);
  // The earlier template may have had other scans too.
  PredictionPlan all = plan;
  if (!may_replace && !is_complete_) all.earlier = EarlierResults::refuse;
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    if (holds_result_of_template(entry)) all.pairs.push_back({{entry.filename()}});
  }
  const ResultFolder results(all, {}, observers);
  std::ranges::copy(results.outputs(), std::back_inserter(outdated_));

  draft_.folder = folder_ / ".draft";
  draft_.earlier = EarlierResults::refuse;
  for (PairTask& task : draft_.pairs) {
    task.files.fixed.image = draft_.folder / kTemplateFile;
    if (task.files.fixed.label) task.files.fixed.label = draft_.folder / kTemplateLabelFile;
  }
  fs::remove_all(draft_.folder);
}

TemplateFolder::~TemplateFolder() {
  std::error_code ignored;
  fs::remove_all(draft_.folder, ignored);
}

void TemplateFolder::commit() const {
  write_file_atomically(draft_.folder / kDigestFile, digest_);
  Paths files(fs::recursive_directory_iterator(draft_.folder), {});
  std::erase_if(files, [](const fs::path& file) { return is_directory(file); });
  std::partition(files.begin(), files.end(),
                 [](const fs::path& file) { return file.filename() != kTemplateFile; });
  StagedFiles staged;
  for (const fs::path& file : files) {
    const fs::path place = staged.stage(folder_ / file.lexically_relative(draft_.folder));
    fs::create_directories(place.parent_path());
    fs::rename(file, place);
  }
  staged.commit(outdated_);
  fs::remove_all(folder_ / kJournals);
  // Those of earlier scans, if nothing else is in them.
  std::error_code not_empty;
  for (const fs::path& file : outdated_) {
    if (file.filename() == kRecordFile) fs::remove(file.parent_path(), not_empty);
  }
}

}  // namespace voxwarp
