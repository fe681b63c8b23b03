#include "app/prediction_console.h"

#include "app/commands/commands.h"
#include "app/console/console.h"
#include "app/console/progress.h"
#include "core/config/spelling.h"
#include "core/log.h"
#include "data/io/folder_lock.h"
#include "engine/prediction/run_prediction.h"
#include "report/prediction_page.h"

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
  }

 private:
  std::size_t pairs_;
  std::size_t shown_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace

int predict_on_console(const PredictionPlan& plan, const RegistrationMethod& method, Job& job,
                       PredictionObserver* deepreg) {
  std::optional<FolderLock> lock;
  if (job.writes()) {
    lock.emplace(plan.folder, deepreg != nullptr ? "--exp_name" : "--out");
  } else {
    hide_information();
  }
  PredictionPage page(plan, method.description);
  PredictionConsole console(plan.pairs.size());
  PredictionObservers observers{&page, &console};
  if (deepreg != nullptr) observers.push_back(deepreg);

  const PredictionOutcome outcome = run_prediction(plan, method, job, observers);
  if (outcome.kept_tables) {
    log_info("no pair was done anew, so the results in {} are as they were", plan.folder.string());
  } else {
    log_info("the results are in {}; open {} there", plan.folder.string(), kReportFile);
  }
  if (outcome.failed_ids.empty()) return kExitDone;
  print_error(fmt::format(
      "{} of {} pairs failed: {}\n  the causes are above; once they are mended, --resume runs only "
      "those pairs",
      outcome.failed_ids.size(), plan.pairs.size(),
      join_names({outcome.failed_ids.begin(), outcome.failed_ids.end()})));
  return kExitFailed;
}

}  // namespace voxwarp
