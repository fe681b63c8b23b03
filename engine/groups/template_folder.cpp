#include "engine/groups/template_folder.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "engine/groups/unbiased_template.h"
#include "engine/prediction/result_folder.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// With the names of `depth` folders before it.
std::string name_of(const fs::path& image, int depth) {
  fs::path path = fs::absolute(image).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::string name = volume_name(path).value_or(is_picture(path) ? path.stem() : path.filename());
  for (; depth > 0 && (path = path.parent_path()).has_filename(); --depth)
    name.insert(0, path.filename().string() + "_");
  return name;
}

bool holds_result_of_template(const fs::path& folder) {
  const auto record = nlohmann::json::parse(std::ifstream(folder / kRecordFile), nullptr, false);
  return record.contains("method_digest") &&
         record["method_digest"] == digest_of(kTemplateIdentity);
}

}  // namespace

PredictionPlan plan_template(const Paths& images, const fs::path& folder) {
  constexpr int kDeepest = 8;
  if (images.size() < 2) throw InputError("a template needs at least two images");
  PredictionPlan plan{.folder = folder};
  for (int depth = 0; depth <= kDeepest; ++depth) {
    std::set<std::string> taken{std::string(kTemplateFile), std::string(kMetricsFile),
                                "report.html"};
    plan.pairs.clear();
    for (const fs::path& image : images) {
      const std::string name = name_of(image, depth);
      if (taken.insert(to_lower_case(name)).second) {
        plan.pairs.push_back({{name, {image}, {folder / kTemplateFile}}});
      } else if (depth == kDeepest) {
        throw InputError("{} is given twice, or in two formats\n  give each scan once",
                         image.string());
      }
    }
    if (plan.pairs.size() == images.size()) break;
  }
  return plan;
}

TemplateFolder::TemplateFolder(const PredictionPlan& plan, const PredictionObservers& observers)
    : folder_(plan.folder), outdated_{plan.folder / kTemplateFile}, draft_(plan) {
  Paths inputs = plan.other_inputs;
  for (const PairTask& task : plan.pairs) inputs.push_back(task.files.moving.image.path);
  InputSet(inputs).refuse_to_replace(outdated_[0]);
  if (plan.earlier != EarlierResults::overwrite && exists(outdated_[0])) {
    throw InputError("{} holds a template already\n  choose another folder, or give --overwrite",
                     folder_.string());
  }

  // The earlier template may have had other scans too.
  PredictionPlan all = plan;
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    if (holds_result_of_template(entry)) all.pairs.push_back({{entry.filename()}});
  }
  const ResultFolder results(all, {}, observers);
  std::ranges::copy(results.outputs(), std::back_inserter(outdated_));

  draft_.folder = folder_ / ".draft";
  draft_.earlier = EarlierResults::refuse;
  for (PairTask& task : draft_.pairs) task.files.fixed.image = draft_.folder / kTemplateFile;
  fs::remove_all(draft_.folder);
}

TemplateFolder::~TemplateFolder() {
  std::error_code ignored;
  fs::remove_all(draft_.folder, ignored);
}

void TemplateFolder::commit() const {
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
  // Those of earlier scans, if nothing else is in them.
  std::error_code not_empty;
  for (const fs::path& file : outdated_) {
    if (file.filename() == kRecordFile) fs::remove(file.parent_path(), not_empty);
  }
}

}  // namespace voxwarp
