#include "engine/prediction/earlier_results.h"

#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "core/error.h"
#include "deepreg/metric_tables.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> inputs_of(const PairTask& task) {
  std::vector<fs::path> paths;
  for (const ScanFiles* scan : {&task.files.moving, &task.files.fixed}) {
    paths.push_back(scan->image.path);
    paths.push_back(scan->label ? scan->label->path : "");
    paths.push_back(scan->mask ? scan->mask->path : "");
    paths.push_back(scan->points.value_or(""));
  }
  return paths;
}

/// Empty if there is no such file.
fs::path real_path(const fs::path& path) {
  std::error_code missing;
  return fs::canonical(path, missing);
}

std::vector<fs::path> summaries_of(const PredictionPlan& plan) {
  std::vector<fs::path> paths{plan.folder / kMetricsFile, plan.folder / kReportFile};
  if (plan.deepreg) {
    for (const std::string_view name : kDeepRegTables) paths.push_back(plan.deepreg->folder / name);
  }
  return paths;
}

std::vector<fs::path> outputs_of(const PredictionPlan& plan, const PairTask& task) {
  std::vector<fs::path> paths;
  paths.reserve(kPairOutputs.size());
  for (const std::string_view name : kPairOutputs) paths.push_back(plan.folder_of(task) / name);
  if (plan.deepreg) {
    std::ranges::move(existing_deepreg_files(*plan.deepreg, task.indices),
                      std::back_inserter(paths));
  }
  return paths;
}

void remove_files(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    // Another replica may remove the same file first.
    std::error_code error;
    if (fs::is_regular_file(path, error) && !fs::remove(path, error) && error) {
      throw RunError("cannot remove the earlier {}: {}", path.string(), error.message());
    }
  }
}

/// The record goes last, as it marks the pair as complete.
void move_files(const fs::path& from, const fs::path& to) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const auto& entry : fs::recursive_directory_iterator(from, missing)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(from));
  }
  std::ranges::partition(files, [](const fs::path& file) { return file != kResultFile; });
  for (const fs::path& file : files) {
    fs::create_directories((to / file).parent_path());
    fs::rename(from / file, to / file);
  }
}

bool is_overwriting(const PredictionPlan& plan, const std::string& method_digest) {
  std::string digest;
  std::ifstream(plan.folder / kOverwritingFile) >> digest;
  return digest == method_digest;
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string request_digest(const PredictionPlan& plan, const PairTask& task) {
  const SavedVolumes& saved = plan.saved;
  std::string text = fmt::format(
      "{} {} {} {} {} {} {} {} {} {}", saved.transform, saved.warped_image, saved.warped_label,
      saved.jacobian, saved.inverse, static_cast<int>(plan.point_space),
      plan.deepreg && plan.deepreg->nifti, plan.deepreg && plan.deepreg->png,
      task.files.moving.image.h5_dataset, task.files.fixed.image.h5_dataset);
  for (const fs::path& path : inputs_of(task)) {
    std::error_code missing;
    text += fmt::format("\n{} {} {}", real_path(path).string(), fs::file_size(path, missing),
                        fs::last_write_time(path, missing).time_since_epoch().count());
  }
  return digest_of(text);
}

void check_output_folder(const PredictionPlan& plan) {
  std::error_code missing;
  if (fs::exists(plan.folder / "config.yaml", missing) &&
      fs::exists(plan.folder / "save", missing)) {
    throw InputError("{} holds a training run, with its own {} and {}\n  choose another --out",
                     plan.folder.string(), kMetricsFile, kReportFile);
  }
  std::set<fs::path> inputs;
  std::vector<fs::path> outputs = summaries_of(plan);
  for (const PairTask& task : plan.pairs) {
    for (const fs::path& path : inputs_of(task)) inputs.insert(real_path(path));
    std::ranges::move(outputs_of(plan, task), std::back_inserter(outputs));
  }
  for (const fs::path& output : outputs) {
    const fs::path existing = real_path(output);
    if (existing.empty()) continue;
    if (inputs.contains(existing)) {
      throw InputError("the results would replace the input {}\n  choose another folder for them",
                       output.string());
    }
    if (plan.earlier == EarlierResults::refuse) {
      throw InputError(
          "there are earlier results, such as {}\n  choose another folder, or give --resume to "
          "complete them or --overwrite to replace them",
          output.string());
    }
  }
}

bool is_complete(const PredictionPlan& plan, const PairTask& task,
                 const std::string& method_digest) {
  const fs::path folder = plan.folder_of(task);
  const std::optional<PairResult> result = read_pair_result(folder / kResultFile);
  if (!result) return false;
  if (result->method_digest != method_digest) {
    if (is_overwriting(plan, method_digest)) return false;
    throw InputError(
        "the results in {} come from another model or other settings, so --resume would mix the "
        "two\n  choose another folder, or give --overwrite instead",
        folder.string());
  }
  const auto is_there = [&](const std::string& name) { return fs::exists(folder / name); };
  return result->request_digest == request_digest(plan, task) &&
         std::ranges::all_of(result->files, is_there);
}

bool has_summaries(const PredictionPlan& plan) {
  return std::ranges::any_of(summaries_of(plan), [](const fs::path& at) { return exists(at); });
}

StagedPair::StagedPair(const PredictionPlan& plan, const PairTask& task)
    : plan_(plan),
      task_(task),
      staged_{.folder = plan.folder / (".partial-" + digest_of(task.files.id)),
              .is_lone_pair = true,
              .deepreg = plan.deepreg} {
  if (plan.deepreg) staged_.deepreg->folder /= staged_.folder.filename();
  discard();
}

StagedPair::~StagedPair() { discard(); }

void StagedPair::discard() const {
  std::error_code ignored;
  fs::remove_all(staged_.folder, ignored);
  if (staged_.deepreg) fs::remove_all(staged_.deepreg->folder, ignored);
}

void StagedPair::commit() const {
  remove_files(summaries_of(plan_));
  remove_files(outputs_of(plan_, task_));
  if (plan_.deepreg) move_files(staged_.deepreg->folder, plan_.deepreg->folder);
  move_files(staged_.folder, plan_.folder_of(task_));
}

}  // namespace voxwarp
