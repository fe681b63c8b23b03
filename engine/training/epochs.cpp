// The loop of a run: steps, validation and checkpoints.
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "core/log.h"
#include "core/ops/warp.h"
#include "core/parallel/job.h"
#include "core/parallel/replica_group.h"
#include "core/profile.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"
#include "engine/config/yaml.h"
#include "engine/metrics/metric_table.h"
#include "engine/training/comparison.h"
#include "engine/training/data_record.h"
#include "engine/training/learner.h"
#include "engine/training/stepper.h"
#include "engine/training/trainer.h"
#include "engine/training/training_job.h"

namespace voxwarp {
namespace {

using Clock = std::chrono::steady_clock;

/// Looking at the metrics and the optimiser's counters waits for the device, so it is rare.
constexpr int kStepsBetweenLooks = 25;
constexpr int kMostFailuresInARow = 5;
/// In place of a signal's number, from a replica that cannot load its pairs.
constexpr int kLoadingFailed = -1;

/// Spread over the whole split, if train.validation_pairs allows fewer than it has.
std::vector<PairItem> validation_items(const RunPlan& plan) {
  const std::vector<PairItem> all = plan.validation.value().evaluation_items();
  const std::size_t most = plan.recipe.train.validation_pairs;
  std::vector<PairItem> items(most > 0 ? std::min(most, all.size()) : all.size());
  for (std::size_t n = 0; n < items.size(); ++n) items[n] = all[n * all.size() / items.size()];
  return items;
}

// Every network starts from a zero field, so the first step says nothing, and a small one is no
// sign of trouble until many steps have passed.
bool warn_if_field_is_zero(const MetricsRow& training) {
  constexpr int kManySteps = 100;
  constexpr double kNegligibleVoxels = 1e-3;
  const auto found = training.metrics.find(metric_named("mean_displacement_voxels").logged_as);
  if (found == training.metrics.end() || training.step < 2) return false;
  if (found->second > (training.step < kManySteps ? 0 : kNegligibleVoxels)) return false;
  log_warning(
      "the field is still zero after {} steps (it moves a voxel by {:.2g} on average)\n"
      "  check that the images differ and are not blank, raise the learning rate, or lower the "
      "weight of the regularization",
      training.step, found->second);
  return true;
}

/// One replica's part in a run. All replicas take the same path through it, and so make the same
/// collective calls; they differ in their shards, and in that replica 0 alone writes.
class ReplicaRun {
 public:
  ReplicaRun(const RunPlan& plan, const Job& job, Device& device, ReplicaGroup& group,
             const StopRequest& stop, const std::vector<RunObserver*>& observers)
      : plan_(plan),
        options_(plan.recipe.train),
        saves_(plan.folder.saves()),
        device_(device),
        group_(group),
        stop_(stop),
        observers_(writes() ? observers : std::vector<RunObserver*>{}),
        loaders_(loaders_per_replica(options_, job)),
        learner_(plan.recipe, device, group, job.precision()),
        totals_(device, learner_.metric_names()) {
    if (plan.start) {
      learner_.load(*plan.start);
      state_ = plan.start->training;
      calibration_ = plan.start->calibration;
      state_.moments.clear();
    }
    state_.environment = plan.environment;
    expect_equal_weights();
    if (writes()) history_ = read_metrics(plan.folder.metrics(), at().epochs);
    for (RunObserver* observer : observers_) observer->on_start(plan, at());
  }

  RunOutcome run() {
    if (plan_.start && at().epochs > 0 && at().steps_into_epoch == 0) save_after_epoch();
    while (at().epochs < options_.epochs && stopped_by_ == 0) run_epoch();
    if (stopped_by_ != 0) save({saves_.latest()});
    if (stopped_by_ == kLoadingFailed) {
      if (writes()) log_info("saved {}; continue with --resume", saves_.latest().string());
      barrier(group_);
      if (loading_error_) std::rethrow_exception(loading_error_);
    }
    return {at(), state_.best, stopped_by_};
  }

 private:
  bool writes() const { return group_.rank() == 0; }
  Position& at() { return state_.position; }
  bool is_last_epoch() { return at().epochs >= options_.epochs; }
  bool is_periodic_epoch() { return at().epochs % options_.save_period == 0 || is_last_epoch(); }

  void run_epoch() {
    const int epoch = at().epochs + 1;
    // The last comparison was of other weights.
    calibration_ = {};
    if (writes()) std::filesystem::remove(plan_.folder.comparison());
    Clock::time_point start = Clock::now();
    if (plan_.profile && writes()) {
      profile_to_end_of_epoch();
    } else {
      train_to_end_of_epoch();
    }
    if (stopped_by_ != 0) return;
    std::vector<MetricsRow> rows{
        {epoch, at().steps, "train", seconds_since(start), means_of(state_.metrics)}};

    if (plan_.validation) {
      start = Clock::now();
      const Metrics metrics = validate(*plan_.validation);
      if (stopped_by_ != 0) return;
      rows.push_back({epoch, at().steps, "valid", seconds_since(start), metrics});
      note_if_best(epoch, metrics);
    }

    at() = {epoch, 0, at().steps};
    state_.metrics.clear();
    // The rows come first: a resumed run drops those that are ahead of its checkpoint.
    if (writes()) record_epoch(rows);
    save_after_epoch();
  }

  void record_epoch(const std::vector<MetricsRow>& rows) {
    if (is_periodic_epoch() && !observers_.empty()) show_snapshot();
    history_.insert(history_.end(), rows.begin(), rows.end());
    if (!append_metrics(plan_.folder.metrics(), rows, columns_))
      columns_ = write_metrics(plan_.folder.metrics(), history_, learner_.metric_names());
    for (RunObserver* observer : observers_) observer->on_epoch(rows, history_);
    if (!has_warned_of_zero_field_) has_warned_of_zero_field_ = warn_if_field_is_zero(rows[0]);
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
    PairFeed feed(plan_.training, std::span(batches).subspan(at().steps_into_epoch), options_,
                  device_, group_, loaders_);
    Stepper stepper(learner_, totals_, device_);
    MetricSums last_recorded = state_.metrics;

    while (at().steps_into_epoch < steps) {
      std::vector<PairBatch> shards = load_shards(feed);
      if (must_stop(batches)) return look_at_steps(batches);
      const std::int64_t scheduled = std::int64_t{at().epochs} * steps + at().steps_into_epoch;
      stepper.take(std::move(shards), at().steps, options_.schedule.factor(scheduled, steps));
      ++at().steps;
      const int taken = ++at().steps_into_epoch;

      const bool records_now =
          options_.update_steps > 0 && at().steps % options_.update_steps == 0 && taken < steps;
      if (records_now || taken == steps || taken % kStepsBetweenLooks == 0) look_at_steps(batches);
      for (RunObserver* observer : observers_) {
        observer->on_step(at().epochs + 1, means_of(state_.metrics));
        if (records_now) observer->on_interval(at().steps, means_of(state_.metrics, last_recorded));
      }
      if (records_now) last_recorded = state_.metrics;
    }
  }

  /// This replica's part of a batch. If a file has gone, the next must_stop() says so to all of
  /// them, and the run saves before it ends.
  std::vector<PairBatch> load_shards(PairFeed& feed) {
    try {
      return feed.next();
    } catch (const InputError&) {
      loading_error_ = std::current_exception();
      return {};
    }
  }

  /// Every pair counts once, however the batches fall: a replica with none sits a batch out.
  Metrics validate(const Split& split) {
    const Batches batches = in_batches(validation_items(plan_), options_.batch_size);
    PairFeed feed(split, batches, options_, device_, group_, loaders_);
    for (std::size_t n = 0; n < batches.size(); ++n) {
      const std::vector<PairBatch> shards = load_shards(feed);
      if (must_stop({})) break;
      for (const PairBatch& shard : shards) {
        if (shard.fixed.image) learner_.evaluate(shard, totals_);
      }
    }
    MetricSums sums;
    totals_.drain_into(sums, group_);
    return means_of(sums);
  }

  /// Agrees on whether any process is asked to stop. Between training steps, which give their
  /// `batches`, it also saves the rolling checkpoint when replica 0's clock says so.
  bool must_stop(const Batches& batches) {
    std::vector<double> votes(group_.size() + 1);
    votes[group_.rank()] = loading_error_ ? kLoadingFailed : stop_ ? stop_() : 0;
    const bool is_due = seconds_since(last_rolling_save_) >= 60 * options_.checkpoint_minutes;
    votes.back() = writes() && is_due && !batches.empty() && at().steps > 0 ? 1 : 0;
    group_.all_reduce_on_host(votes);

    for (int rank = 0; rank < group_.size() && stopped_by_ == 0; ++rank) {
      stopped_by_ = static_cast<int>(votes[rank]);
    }
    if (stopped_by_ == 0 && votes.back() > 0) {
      look_at_steps(batches);
      save({saves_.latest()});
    }
    return stopped_by_ != 0;
  }

  /// Collects the metrics, and reports steps that the optimiser had to skip. The counters are the
  /// same on every replica, because they come from the summed gradient.
  void look_at_steps(const Batches& batches) {
    totals_.drain_into(state_.metrics, group_);
    const OptimizerCounters counters = learner_.optimizer().counters();
    const std::int64_t skipped = counters.failures - state_.counters.failures;
    state_.counters = counters;
    if (skipped == 0) return;

    std::vector<std::string> pairs;
    const std::int64_t first_step = at().steps - at().steps_into_epoch;
    for (const PairItem& item : batches.at(counters.last_failed_step - first_step)) {
      pairs.push_back(to_string(plan_.training.scan_files(item.moving).image) + " to " +
                      to_string(plan_.training.scan_files(item.fixed).image));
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
    if (writes()) log_warning("{}\n  skipped without changing the weights: {}", problem, skipped);
  }

  void note_if_best(int epoch, const Metrics& metrics) {
    const std::string& name = *options_.best_by;
    if (name == kLastIsBest) {
      if (metrics.contains("loss")) state_.best = {"loss", metrics.at("loss"), epoch};
      return;
    }
    if (!metrics.contains(name)) {
      if (writes()) log_warning("validation gave no {}, so this epoch cannot be the best", name);
      return;
    }
    std::optional<BestEpoch>& best = state_.best;
    if (!best || best->figure != name ||
        metric_logged_as(name).prefers(metrics.at(name), best->value)) {
      best = {name, metrics.at(name), epoch};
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
    if (writes() && options_.keep_checkpoints > 0) {
      saves_.remove_old_periodic_files(at().epochs, options_.keep_checkpoints);
    }
  }

  void save(const std::vector<std::filesystem::path>& files) {
    expect_equal_weights();
    if (!writes()) return;
    Checkpoint checkpoint{plan_.lasting_config(),
                          {},
                          state_,
                          plan_.recipe.dataset.preprocessing.template_image,
                          calibration_};

    learner_.save(checkpoint);
    for (const std::filesystem::path& file : files) write_checkpoint(file, checkpoint);
    if (options_.init_from)
      write_file_atomically(plan_.folder.config(), to_yaml(checkpoint.config));
    if (files.back() == saves_.latest()) last_rolling_save_ = Clock::now();
  }

  void expect_equal_weights() {
    const Parameters& parameters = learner_.network().parameters();
    expect_equal_on_all_replicas(group_, parameters.weights(), "the weights");
    if (parameters.statistics()) {
      expect_equal_on_all_replicas(group_, parameters.statistics(), "the running statistics");
    }
  }

  void show_snapshot() try {
    const Snapshot snapshot = take_snapshot();
    for (RunObserver* observer : observers_) observer->on_snapshot(snapshot);
  } catch (const InputError& error) {
    log_warning("this epoch has no pictures: {}", error.what());
  }

  Snapshot take_snapshot() {
    const Split& split = plan_.validation ? *plan_.validation : plan_.training;
    const PlacedPair pair = split.load(plan_.validation ? split.evaluation_items()[0]
                                                        : split.training_batches(0, 0, 1)[0][0]);
    const PairBatch batch = upload_pairs(device_, {&pair, 1}, parts_of(split));
    const Prediction prediction = learner_.predict(batch);
    const Tensor warped =
        prediction.ddf ? warp(batch.moving.image, prediction.ddf, Outside::zero) : prediction.label;
    const PairPlacement grids = pair.placement();
    Snapshot snapshot{at(),
                      learner_.network().parameters().save(),
                      {.fixed = {"", pair.fixed.image, pair.fixed.label},
                       .moving = {"", pair.moving.image, pair.moving.label}},
                      {starting_alignment(grids)},
                      download_volume(warped, 0, grids.fixed)};
    if (prediction.ddf) {
      snapshot.registration.transform =
          displacement_between(download_volume(prediction.ddf, 0, grids.fixed), grids.moving);
    } else {
      snapshot.registration.warped_label = snapshot.warped;
    }
    return snapshot;
  }

  const RunPlan& plan_;
  const TrainOptions& options_;
  SaveFolder saves_;
  Device& device_;
  ReplicaGroup& group_;
  const StopRequest& stop_;
  std::vector<RunObserver*> observers_;
  int loaders_;
  Learner learner_;
  MetricTotals totals_;
  TrainingState state_;
  Calibration calibration_;
  std::vector<MetricsRow> history_;
  /// Of metrics.csv, once this process has written it.
  std::vector<std::string> columns_;
  bool has_warned_of_zero_field_ = false;
  Clock::time_point last_rolling_save_ = Clock::now();
  int stopped_by_ = 0;
  std::exception_ptr loading_error_;
};

void begin_folder(const RunPlan& plan) {
  write_file_atomically(plan.folder.config(), to_yaml(to_config(plan.recipe)));
  record_data(plan);
}

void announce(const RunPlan& plan, const Job& job) {
  log_info("training in {}: {} scans, {} steps an epoch, on a grid of {}; {}",
           plan.folder.path.string(), plan.training.scan_count(), plan.steps_per_epoch(),
           to_string(plan.recipe.data.fixed_extent),
           plan.validation ? counted(validation_items(plan).size(), "validation pair")
                           : "no validation");
  announce_replicas(job, plan.recipe.train);
}

}  // namespace

RunOutcome Trainer::run(const StopRequest& stop, const std::vector<RunObserver*>& observers) {
  if (has_nothing_to_do()) {
    log_info("there is nothing left to train, so {} stays as it is", plan_->folder.path.string());
    const TrainingState& state = plan_->start.value().training;
    return {state.position, state.best};
  }
  if (job_->writes()) begin_folder(*plan_);
  announce(*plan_, *job_);
  RunOutcome outcome;
  std::once_flag first_to_finish;
  with_memory_advice(plan_->recipe, *job_, [&] {
    job_->run([&](Device& device, ReplicaGroup& group) {
      const RunOutcome own = ReplicaRun(*plan_, *job_, device, group, stop, observers).run();
      // The comparison reads what replica 0 has saved.
      barrier(group);
      std::call_once(first_to_finish, [&] { outcome = own; });
    });
  });
  if (outcome.stopped_by != 0 || plan_->recipe.train.compare_pairs == 0 || !plan_->validation)
    return outcome;
  log_info("comparing the model with other methods");
  const std::optional<Comparison> comparison =
      compare_methods(*plan_, *job_, stop, outcome.stopped_by);
  if (!comparison || !job_->writes()) return outcome;
  record_comparison(*plan_, *comparison);
  for (RunObserver* observer : observers) observer->on_comparison(*comparison);
  return outcome;
}

}  // namespace voxwarp
