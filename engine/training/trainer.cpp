#include "engine/training/trainer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "app/stop_signals.h"
#include "core/error.h"
#include "core/log.h"
#include "core/ops/warp.h"
#include "core/parallel/agreement.h"
#include "core/parallel/job.h"
#include "core/profile.h"
#include "engine/batches.h"
#include "engine/training/learner.h"
#include "engine/training/pair_feed.h"
#include "report/run_records.h"

namespace voxwarp {
namespace {

using Clock = std::chrono::steady_clock;

/// Looking at the figures and the optimiser's counters waits for the device, so it is rare.
constexpr int kStepsBetweenLooks = 25;
constexpr int kMostFailuresInARow = 5;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool is_better(const std::string& figure, double value, double than) {
  return figure.starts_with("metric/dice") ? value > than : value < than;
}

/// One replica's part in a run. All replicas take the same path through it, and so make the same
/// collective calls; they differ in their shards, and in that replica 0 alone writes.
class Trainer {
 public:
  Trainer(const RunPlan& plan, const Job& job, Device& device, ReplicaGroup& group)
      : plan_(plan),
        options_(plan.recipe.train),
        saves_(plan.folder.saves()),
        device_(device),
        group_(group),
        feeding_{options_.accumulate, group.rank(), group.size(),
                 loaders_per_replica(options_, job)},
        learner_(plan.recipe, device, group, job.precision()),
        totals_(device, learner_.objective().figure_names()) {
    if (plan.start) {
      learner_.load(*plan.start);
      state_ = plan.start->training;
      state_.moments.clear();
    }
    state_.environment = plan.environment;
    expect_equal_weights();
    if (group.rank() == 0) records_.emplace(plan, at(), learner_.objective().figure_names());
  }

  RunOutcome run() {
    if (plan_.start && at().epochs > 0 && at().steps_into_epoch == 0) save_after_epoch();
    while (at().epochs < options_.epochs && signal_ == 0) run_epoch();
    if (signal_ != 0) save({saves_.latest()});
    return {at(), state_.best, signal_};
  }

 private:
  Position& at() { return state_.position; }
  bool is_last_epoch() { return at().epochs >= options_.epochs; }
  bool is_periodic_epoch() { return at().epochs % options_.save_period == 0 || is_last_epoch(); }

  void run_epoch() {
    const int epoch = at().epochs + 1;
    if (records_) records_->begin_epoch(epoch);
    Clock::time_point start = Clock::now();
    if (plan_.profile && records_) {
      profile_to_end_of_epoch();
    } else {
      train_to_end_of_epoch();
    }
    if (signal_ != 0) return;
    std::vector<MetricsRow> rows{
        {epoch, at().steps, "train", seconds_since(start), means_of(state_.figures)}};

    if (plan_.validation) {
      start = Clock::now();
      const FigureMeans figures = validate(*plan_.validation);
      if (signal_ != 0) return;
      rows.push_back({epoch, at().steps, "valid", seconds_since(start), figures});
      note_if_best(epoch, figures);
    }

    at() = {epoch, 0, at().steps};
    state_.figures.clear();
    // The rows come first: a resumed run drops those that are ahead of its checkpoint.
    if (records_ && is_periodic_epoch()) record_pictures();
    if (records_) records_->add_epoch(rows);
    save_after_epoch();
  }

  void profile_to_end_of_epoch() {
    const std::int64_t first_step = at().steps;
    OpTimes times;
    {
      const OpProfile profile(device_, times);
      train_to_end_of_epoch();
    }
    if (at().steps > first_step) log_info("{}", describe(times, at().steps - first_step));
  }

  void train_to_end_of_epoch() {
    const Batches batches =
        plan_.training.training_batches(options_.seed, at().epochs, options_.batch_size);
    const auto steps = static_cast<int>(batches.size());
    at().steps_into_epoch = std::min(at().steps_into_epoch, steps);
    PairFeed feed(plan_.training, std::span(batches).subspan(at().steps_into_epoch), feeding_);
    FigureSums last_recorded = state_.figures;

    while (at().steps_into_epoch < steps) {
      if (must_stop(batches)) return look_at_steps(batches);
      for (int part = 0; part < options_.accumulate; ++part) {
        learner_.learn_from(feed.next(device_), totals_);
      }
      const std::int64_t scheduled = std::int64_t{at().epochs} * steps + at().steps_into_epoch;
      learner_.update(at().steps, options_.schedule.factor(scheduled, steps));
      ++at().steps;
      const int taken = ++at().steps_into_epoch;

      const bool records_now =
          options_.update_steps > 0 && at().steps % options_.update_steps == 0 && taken < steps;
      if (records_now || taken == steps || taken % kStepsBetweenLooks == 0) look_at_steps(batches);
      if (records_) records_->count_step(state_.figures);
      if (records_ && records_now) {
        records_->add_steps(at().steps, means_of(state_.figures, last_recorded));
        last_recorded = state_.figures;
      }
    }
  }

  /// Every pair counts once, however the batches fall: a replica with none sits a batch out.
  FigureMeans validate(const Split& split) {
    const Batches batches = in_batches(split.evaluation_items(), options_.batch_size);
    PairFeed feed(split, batches, feeding_);
    for (std::size_t n = 0; n < batches.size() && !must_stop({}); ++n) {
      for (int part = 0; part < options_.accumulate; ++part) {
        const PairBatch shard = feed.next(device_);
        if (shard.fixed.image) learner_.evaluate(shard, totals_);
      }
    }
    FigureSums sums;
    totals_.drain_into(sums, group_);
    return means_of(sums);
  }

  /// Agrees on whether any process has had a signal. Between training steps, which give their
  /// `batches`, it also saves the rolling checkpoint when replica 0's clock says so.
  bool must_stop(const Batches& batches) {
    constexpr std::array kSignals = StopSignals::kSignals;
    std::array<double, kSignals.size() + 1> votes{};
    for (std::size_t n = 0; n < kSignals.size(); ++n) {
      votes[n] = StopSignals::received() == kSignals[n] ? 1 : 0;
    }
    const bool is_due = seconds_since(last_rolling_save_) >= 60 * options_.checkpoint_minutes;
    votes.back() = records_ && is_due && !batches.empty() && at().steps > 0 ? 1 : 0;
    group_.all_reduce_on_host(votes);

    for (std::size_t n = 0; n < kSignals.size(); ++n) {
      if (votes[n] > 0) signal_ = kSignals[n];
    }
    if (signal_ == 0 && votes.back() > 0) {
      look_at_steps(batches);
      save({saves_.latest()});
    }
    return signal_ != 0;
  }

  /// Collects the figures, and reports steps that the optimiser had to skip. The counters are the
  /// same on every replica, because they come from the summed gradient.
  void look_at_steps(const Batches& batches) {
    totals_.drain_into(state_.figures, group_);
    const OptimizerCounters counters = learner_.optimizer().counters();
    const std::int64_t skipped = counters.failures - state_.counters.failures;
    state_.counters = counters;
    if (skipped == 0) return;

    std::vector<std::string> pairs;
    const std::int64_t first_step = at().steps - at().steps_into_epoch;
    for (const PairItem& item : batches.at(counters.last_failed_step - first_step)) {
      pairs.push_back(describe_pair(plan_.training, item));
    }
    const std::string problem =
        fmt::format("the loss or its gradient was not finite at step {}, which had\n  {}",
                    counters.last_failed_step + 1, fmt::join(pairs, "\n  "));
    const bool never_updated = counters.updates == 0 && at().epochs + 1 == options_.epochs &&
                               at().steps_into_epoch == static_cast<int>(batches.size());
    if (counters.failures_in_a_row >= kMostFailuresInARow || never_updated) {
      throw RunError(
          "{}\n  {} steps in a row have failed, and none of them changed the weights; check these "
          "files with voxwarp check, or lower the learning rate or the losses' weights",
          problem, counters.failures_in_a_row);
    }
    if (records_) log_warning("{}\n  skipped without changing the weights: {}", problem, skipped);
  }

  void note_if_best(int epoch, const FigureMeans& figures) {
    const std::string& name = *options_.best_by;
    if (!figures.contains(name)) {
      if (records_) log_warning("validation gave no {}, so this epoch cannot be the best", name);
      return;
    }
    std::optional<BestEpoch>& best = state_.best;
    if (!best || best->figure != name || is_better(name, figures.at(name), best->value)) {
      best = {name, figures.at(name), epoch};
    }
  }

  /// It depends on the state alone, so a resumed run repeats it to finish what a killed one began.
  void save_after_epoch() {
    std::vector<std::filesystem::path> files;
    if (is_periodic_epoch()) files.push_back(saves_.periodic(at().epochs));
    if (state_.best && state_.best->epoch == at().epochs) files.push_back(saves_.best());
    if (is_last_epoch()) files.push_back(saves_.latest());
    if (files.empty()) return;
    save(files);
    if (records_ && options_.keep_checkpoints > 0) {
      saves_.remove_old_periodic_files(at().epochs, options_.keep_checkpoints);
    }
  }

  void save(const std::vector<std::filesystem::path>& files) {
    expect_equal_weights();
    if (!records_) return;
    Checkpoint checkpoint{plan_.recipe.config, {}, state_};
    learner_.save(checkpoint);
    for (const std::filesystem::path& file : files) write_checkpoint(file, checkpoint);
    if (files.back() == saves_.latest()) last_rolling_save_ = Clock::now();
  }

  void expect_equal_weights() {
    const Parameters& parameters = learner_.model().parameters();
    expect_equal_on_all_replicas(group_, parameters.weights(), "the weights");
    if (parameters.statistics()) {
      expect_equal_on_all_replicas(group_, parameters.statistics(), "the running statistics");
    }
  }

  void record_pictures() {
    const Split& split = plan_.validation ? *plan_.validation : plan_.training;
    const PlacedPair pair = split.load(plan_.validation ? split.evaluation_items()[0]
                                                        : split.training_batches(0, 0, 1)[0][0]);
    const PairBatch batch = upload_pairs(device_, {&pair, 1}, parts_of(split));
    const Prediction prediction = learner_.predict(batch);
    const Tensor warped =
        prediction.ddf ? warp(batch.moving.image, prediction.ddf, Outside::zero) : prediction.label;
    ShownPair shown{pair, download_volume(warped, 0, pair.fixed.placement())};
    if (prediction.ddf) shown.ddf = download_volume(prediction.ddf, 0, pair.fixed.placement());
    records_->add_pictures(at(), learner_.model().parameters().save(), shown);
  }

  const RunPlan& plan_;
  const TrainOptions& options_;
  SaveFolder saves_;
  Device& device_;
  ReplicaGroup& group_;
  Feeding feeding_;
  Learner learner_;
  FigureTotals totals_;
  TrainingState state_;
  std::optional<RunRecords> records_;
  Clock::time_point last_rolling_save_ = Clock::now();
  int signal_ = 0;
};

}  // namespace

RunOutcome train(const RunPlan& plan, Job& job) {
  RunOutcome outcome;
  std::once_flag first_to_finish;
  job.run([&](Device& device, ReplicaGroup& group) {
    const RunOutcome own = Trainer(plan, job, device, group).run();
    std::call_once(first_to_finish, [&] { outcome = own; });
  });
  return outcome;
}

}  // namespace voxwarp
