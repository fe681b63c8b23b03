#include "workflow/console/on_console.h"

#include "core/log.h"
#include "engine/metrics/verdict.h"
#include "workflow/console/console.h"
#include "workflow/host.h"
#include "workflow/run_log.h"

namespace voxwarp {
namespace {

using OnEpoch = std::function<void(const std::vector<MetricsRow>&)>;

class TrainingProgress final : public TrainingObserver {
 public:
  explicit TrainingProgress(const OnEpoch& on_epoch) : on_epoch_(on_epoch) {}

  void on_start(int epochs, int steps_per_epoch, std::int64_t steps_done) override {
    epochs_ = epochs;
    progress_.emplace("training", std::int64_t{epochs} * steps_per_epoch, steps_done);
  }
  void on_step(int epoch, const Metrics& so_far) override {
    progress_.value().set_title(fmt::format("epoch {}/{}", epoch, epochs_));
    progress_->advance(headline_of(so_far));
  }
  void on_epoch(const std::vector<MetricsRow>& rows) override {
    if (rows[0].epoch == epochs_) progress_.reset();
    if (on_epoch_) on_epoch_(rows);
  }

 private:
  const OnEpoch& on_epoch_;
  int epochs_ = 0;
  std::optional<Progress> progress_;
};

}  // namespace

TrainingOutcome train_on_console(Training& training, const std::filesystem::path& folder,
                                 const OnEpoch& on_epoch, const std::stop_token& stop) {
  const RunFolder files{folder};
  if (host().writes && !training.is_finished()) append_log_to(files.log());
  std::optional<TrainingProgress> progress(std::in_place, on_epoch);
  const TrainingOutcome outcome = training.run(&*progress, stop);
  progress.reset();
  if (outcome.was_stopped) {
    log_info("stopped{} after {} steps, and saved {}; continue with --resume",
             outcome.signal != 0 ? fmt::format(" by signal {}", outcome.signal) : "", outcome.steps,
             files.saves().latest().string());
  } else {
    log_info("finished {} epochs; predict with --ckpt_path {}", outcome.epochs, folder.string());
  }
  return outcome;
}

void Doubts::note(const std::string& name, const Scores& scores) {
  if (!scores.doubts().empty() && ++count_ <= kMostNamed)
    log_warning("{} {} {}\n  {}", name, scores.has_failed() ? "has" : "is", verdict_on(scores),
                advice_on(scores));
}

void Doubts::conclude(std::string_view table) const {
  if (count_ > kMostNamed)
    log_warning("{} more are doubtful or have failed; {} names them", count_ - kMostNamed, table);
}

}  // namespace voxwarp
