#include "app/prediction.h"

#include <algorithm>

#include "app/common_flags.h"
#include "app/program.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/limits.h"
#include "data/io/paths.h"
#include "engine/groups/series.h"
#include "engine/metrics/scorer.h"
#include "report/prediction_page.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

class PredictionConsole final : public PredictionObserver {
 public:
  explicit PredictionConsole(const PredictionPlan& plan)
      : pairs_(plan.pairs.size()), noun_(plan.noun) {}

  void on_failure(const PairTask& task, const std::string& cause) const override {
    print_error(task.files.id + ": " + cause);
  }

  void on_progress(std::size_t pairs_done) override {
    if (!progress_) progress_.emplace(noun_ + "s", pairs_, shown_ = pairs_done);
    for (; shown_ < pairs_done; ++shown_) progress_->advance();
    if (pairs_done == pairs_) progress_.reset();
  }

  void on_summary(const PredictionOutcome& outcome) override {
    for (const Headline& headline : prediction_headlines(outcome.records, noun_)) {
      log_info("{}: {}{}", headline.name, headline.value,
               headline.note.empty() ? "" : " (" + headline.note + ")");
    }
    Doubts doubts;
    for (const PairRecord& pair : outcome.records) doubts.note(pair.id, pair.scores);
    doubts.conclude(kMetricsFile);
  }

 private:
  std::size_t pairs_;
  std::string noun_;
  std::size_t shown_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace

FolderFlags::FolderFlags(Flags& flags, std::string_view done) : flags_(flags) {
  flags.add("--out,-o", out_, "the folder for the results");
  flags.add("--names", names_, "the labels' names: FreeSurfer's or ITK-SNAP's table, or a CSV");
  flags.add("--resume", resume_, fmt::format("skip the {} that an earlier call completed", done));
  flags.add("--overwrite", overwrite_, "replace earlier results");
}

const std::filesystem::path& FolderFlags::out() const {
  if (out_.empty()) throw InputError("--out is missing\n  give the folder for the results");
  return out_;
}

EarlierResults FolderFlags::earlier() const {
  flags_.allow_one_of({"--resume", "--overwrite"});
  return resume_      ? EarlierResults::resume
         : overwrite_ ? EarlierResults::overwrite
                      : EarlierResults::refuse;
}

void FolderFlags::apply_to(PredictionPlan& plan) const {
  plan.earlier = earlier();
  plan.build = host().build();
  if (names_.empty()) return;
  plan.label_names = read_label_names(names_);
  plan.other_inputs.push_back(names_);
}

ScanFiles PredictionFlags::ScanPaths::files() const {
  if (std::ssize(channels) > kMostChannels)
    throw InputError("a scan has {} channels, and the limit is {}", channels.size(), kMostChannels);
  ScanFiles files{.image = channels.at(0), .more_channels = {channels.begin() + 1, channels.end()}};
  if (!label.empty()) files.label = label;
  if (!mask.empty()) files.mask = mask;
  if (!points.empty()) files.points = points;
  return files;
}

PredictionFlags::PredictionFlags(Flags& flags) : flags_(flags) {
  declare_scan("moving", moving_);
  declare_scan("fixed", fixed_);
  flags.add("--points_space", point_space_, "of the points: lps (default), ras, voxel0 or voxel1");
  flags.add("--pairs", pairs_, "many pairs instead: a CSV with columns fixed and moving");
  folder_.emplace(flags, "pairs");
  flags.add("--inverse", inverse_,
            "also write the inverse, which warps the fixed scan onto the moving scan");
  flags.add("--save", save_, kSaveHelp);
  flags.add("--fill", fill_, kFillHelp);
}

void PredictionFlags::declare_scan(const std::string& side, ScanPaths& paths) {
  flags_.add("--" + side, paths.channels,
             "the " + side + " image: a file or a DICOM folder; several are its channels");
  flags_.add("--" + side + "_label", paths.label, "its label, for scoring");
  flags_.add("--" + side + "_mask", paths.mask, "its mask: nonzero where included");
  flags_.add("--" + side + "_points", paths.points, "its landmarks, for scoring: a CSV of x,y,z");
}

void PredictionFlags::refuse_scan_flags(std::string_view source) const {
  for (const std::string side : {"--moving", "--fixed"}) {
    for (const char* part : {"", "_label", "_mask", "_points"}) {
      flags_.allow_one_of({source, side + part});
    }
  }
}

PredictionPlan PredictionFlags::outputs(const SavedVolumes& usual) const {
  PredictionPlan plan{.can_resume = true, .fill = fill_};
  folder_->apply_to(plan);
  plan.point_space =
      static_cast<PointSpace>(position_among("--points_space", point_space_, kPointSpaceNames));
  plan.saved = read_saved_volumes(save_, usual);
  plan.saved.inverse = inverse_;
  if (fill_ && !plan.saved.warped_image)
    throw InputError("--fill is for the warped image, which --save leaves out");

  return plan;
}

PredictionPlan PredictionFlags::plan(const SavedVolumes& usual) const {
  PredictionPlan plan = outputs(usual);
  plan.is_lone_pair = !flags_.given("--pairs");
  if (plan.is_lone_pair && (moving_.channels.empty() || fixed_.channels.empty())) {
    throw InputError("there is no pair to register\n  give --moving and --fixed, or --pairs");
  }
  plan.folder = folder_->out();
  if (plan.is_lone_pair) {
    if (moving_.channels.size() != fixed_.channels.size()) {
      throw InputError(
          "--moving names {} and --fixed {}\n  several files are the channels of one scan, so both "
          "need "
          "as many; give several pairs with --pairs",
          counted(moving_.channels.size(), "file"), fixed_.channels.size());
    }
    plan.pairs.push_back({{"pair_0", moving_.files(), fixed_.files()}});
  } else {
    refuse_scan_flags("--pairs");
    plan.other_inputs.push_back(pairs_);
    for (PairFiles& files : read_pairs(pairs_)) plan.pairs.push_back({std::move(files)});
  }
  return plan;
}

PredictionPlan PredictionFlags::plan_for(std::string_view source) const {
  refuse_scan_flags(source);
  flags_.allow_one_of({source, "--pairs"});
  flags_.allow_one_of({source, "--out"});
  return outputs();
}

void PredictionFlags::fill(SeriesRequest& request) const {
  flags_.refuse_with("--series",
                     {"--moving", "--fixed", "--moving_label", "--fixed_label", "--moving_mask",
                      "--moving_points", "--fixed_points", "--points_space", "--pairs", "--inverse",
                      "--save", "--resume", "--names"});
  request.folder = folder_->out();
  request.overwrites = folder_->earlier() == EarlierResults::overwrite;
  request.fill = fill_;
  if (!fixed_.mask.empty()) request.mask = fixed_.mask;
}

std::unique_ptr<FolderLock> lock_for_writer(const Job& job, const std::filesystem::path& folder,
                                            std::string_view flag) {
  if (job.writes()) return std::make_unique<FolderLock>(folder, flag);
  hide_information();
  return nullptr;
}

PredictionOutcome run_on_console(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, PredictionObserver* more, const std::string& title) {
  PredictionPage page(plan, method.description, title);
  PredictionConsole console(plan);
  PredictionObservers observers{&page, &console};
  if (more != nullptr) observers.push_back(more);
  return run_prediction(plan, method, job, observers);
}

int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg) {
  const auto lock = lock_for_writer(job, plan.folder, deepreg != nullptr ? "--exp_name" : "--out");
  const int status = conclude(plan, run_on_console(plan, method, job, deepreg));
  // A split measures a model, however poor.
  return deepreg != nullptr && status == kExitNoMatch ? kExitDone : status;
}

int conclude(const PredictionPlan& plan, const PredictionOutcome& outcome) {
  if (outcome.kept_tables) {
    log_info("no new {} was completed, so the results in {} are unchanged", plan.noun,
             plan.folder.string());
  } else if (!outcome.records.empty()) {
    log_info("the results are in {}; open {} there", plan.folder.string(), kReportFile);
  }
  if (outcome.failed_ids.empty()) {
    const auto has_failed = [](const PairRecord& pair) { return pair.scores.has_failed(); };
    return std::ranges::any_of(outcome.records, has_failed) ? kExitNoMatch : kExitDone;
  }
  print_error(fmt::format(
      "{0} of {1} {2}s failed: {3}\n  the causes are above; once they are mended, --resume runs "
      "only those {2}s",
      outcome.failed_ids.size(), plan.pairs.size(), plan.noun,
      join_names({outcome.failed_ids.begin(), outcome.failed_ids.end()})));
  return kExitFailed;
}

}  // namespace voxwarp
