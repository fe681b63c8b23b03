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
  explicit PredictionConsole(std::size_t pairs) : pairs_(pairs) {}

  void on_failure(const PairTask& task, const std::string& cause) const override {
    print_error(task.files.id + ": " + cause);
  }

  void on_progress(std::size_t pairs_done) override {
    if (!progress_) progress_.emplace("pairs", pairs_, shown_ = pairs_done);
    for (; shown_ < pairs_done; ++shown_) progress_->advance();
    if (pairs_done == pairs_) progress_.reset();
  }

  void on_summary(const PredictionOutcome& outcome) override {
    for (const Headline& headline : prediction_headlines(outcome.records)) {
      log_info("{}: {}{}", headline.name, headline.value,
               headline.note.empty() ? "" : " (" + headline.note + ")");
    }
    Doubts doubts;
    for (const PairRecord& pair : outcome.records) doubts.note(pair.id, pair.scores);
    doubts.conclude(kMetricsFile);
  }

 private:
  std::size_t pairs_;
  std::size_t shown_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace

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
  flags.add("--out,-o", out_, "the folder for the results");
  flags.add("--inverse", inverse_, "also write the transform from moving to fixed points");
  flags.add(
      "--save", save_,
      "jacobian or error, to add them; or those wanted of transform,warped_image,warped_label");
  flags.add("--fill", fill_, kFillHelp);
  flags.add("--resume", resume_, "skip the pairs that an earlier call completed");
  flags.add("--overwrite", overwrite_, "replace earlier results");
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
  flags_.allow_one_of({"--resume", "--overwrite"});
  PredictionPlan plan{.can_resume = true, .fill = fill_, .build = host().build()};
  plan.point_space =
      static_cast<PointSpace>(position_among("--points_space", point_space_, kPointSpaceNames));
  plan.saved = read_saved_volumes(save_, usual);
  plan.saved.inverse = inverse_;
  if (fill_ && !plan.saved.warped_image)
    throw InputError("--fill is for the warped image, which --save leaves out");
  if (resume_) plan.earlier = EarlierResults::resume;
  if (overwrite_) plan.earlier = EarlierResults::overwrite;
  return plan;
}

PredictionPlan PredictionFlags::plan(const SavedVolumes& usual) const {
  PredictionPlan plan = outputs(usual);
  plan.is_lone_pair = !flags_.given("--pairs");
  if (plan.is_lone_pair && (moving_.channels.empty() || fixed_.channels.empty())) {
    throw InputError("there is no pair to register\n  give --moving and --fixed, or --pairs");
  }
  if (out_.empty()) throw InputError("--out is missing\n  give the folder for the results");
  plan.folder = out_;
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
  flags_.refuse_with("--series", {"--moving", "--fixed", "--moving_label", "--fixed_label",
                                  "--moving_mask", "--moving_points", "--fixed_points",
                                  "--points_space", "--pairs", "--inverse", "--save", "--resume"});
  if (out_.empty()) throw InputError("--out is missing\n  give the folder for the results");
  request.folder = out_;
  request.overwrites = overwrite_;
  request.fill = fill_;
  if (!fixed_.mask.empty()) request.mask = fixed_.mask;
}

PredictionOutcome run_on_console(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, PredictionObserver* deepreg) {
  PredictionPage page(plan, method.description);
  PredictionConsole console(plan.pairs.size());
  PredictionObservers observers{&page, &console};
  if (deepreg != nullptr) observers.push_back(deepreg);
  return run_prediction(plan, method, job, observers);
}

int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg) {
  std::optional<FolderLock> lock;
  if (job.writes()) {
    lock.emplace(plan.folder, deepreg != nullptr ? "--exp_name" : "--out");
  } else {
    hide_information();
  }
  const PredictionOutcome outcome = run_on_console(plan, method, job, deepreg);
  if (outcome.kept_tables) {
    log_info("no pair was done anew, so the results in {} are as they were", plan.folder.string());
  } else {
    log_info("the results are in {}; open {} there", plan.folder.string(), kReportFile);
  }
  if (outcome.failed_ids.empty()) {
    const auto has_failed = [](const PairRecord& pair) { return pair.scores.has_failed(); };
    // A split measures a model, however poor.
    return deepreg == nullptr && std::ranges::any_of(outcome.records, has_failed) ? kExitNoMatch
                                                                                  : kExitDone;
  }
  print_error(fmt::format(
      "{} of {} pairs failed: {}\n  the causes are above; once they are mended, --resume runs only "
      "those pairs",
      outcome.failed_ids.size(), plan.pairs.size(),
      join_names({outcome.failed_ids.begin(), outcome.failed_ids.end()})));
  return kExitFailed;
}

}  // namespace voxwarp
