
#include <set>

#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/parallel/replica_group.h"
#include "engine/prediction/prediction.h"
#include "engine/prediction/result_folder.h"

namespace voxwarp {
namespace {

class PredictionRun {
 public:
  PredictionRun(const PredictionPlan& plan, std::string_view identity,
                const PredictionObservers& observers)
      : plan_(plan), observers_(observers), folder_(plan, identity, observers) {
    for (const PairTask& task : plan.pairs) {
      if (plan.earlier != EarlierResults::resume || !folder_.is_complete(task))
        pending_.push_back(&task);
    }
  }

  void announce(const Job& job) const {
    if (done_before() > 0)
      log_info("{} of {} {}s are complete already", done_before(), plan_.pairs.size(), plan_.noun);
    const std::size_t replicas = job.replicas();
    for (std::size_t rank = 0; rank < replicas; ++rank) {
      log_info("replica {}: {}, {}s: {}", rank, job.device_names()[rank], plan_.noun,
               (pending_.size() + replicas - 1 - rank) / replicas);
    }
  }

  void run_replica(const Worker& worker, const Device& device, ReplicaGroup& group) {
    const bool writes = group.rank() == 0;
    // Every process has looked at the folder before any changes it.
    barrier(group);
    if (writes && plan_.earlier == EarlierResults::overwrite && !plan_.is_lone_pair)
      folder_.begin_overwriting();
    std::vector<double> has_failed(pending_.size());
    std::future<Pair> next;
    for (std::size_t first = 0; first < pending_.size(); first += group.size()) {
      // Keeping in step bounds each wait by the time of one pair, well within the job's timeout.
      barrier(group);
      if (writes) show_progress(done_before() + first);
      const std::size_t own = first + group.rank();
      std::future<Pair> being_read = std::exchange(next, read_ahead(own + group.size(), device));
      if (own < pending_.size() && !attempt(*pending_[own], worker, std::move(being_read)))
        has_failed[own] = 1;
    }
    group.all_reduce_on_host(has_failed);
    if (!writes) return;
    show_progress(plan_.pairs.size());
    for (std::size_t n = 0; n < pending_.size(); ++n) {
      if (has_failed[n] > 0) failed_.insert(pending_[n]);
    }
  }

  PredictionOutcome summarise() const {
    PredictionOutcome outcome;
    for (const PairTask& task : plan_.pairs) {
      std::optional<PairRecord> record = read_pair_record(plan_.folder_of(task) / kRecordFile);
      if (!record || failed_.contains(&task)) {
        outcome.failed_ids.push_back(task.files.id);
        continue;
      }
      outcome.tasks.push_back(&task);
      outcome.records.emplace_back(std::move(*record)).id = task.files.id;
    }
    outcome.kept_tables = !failed_.empty() && folder_.has_summaries();
    if (failed_.empty() || (outcome.kept_tables && plan_.earlier == EarlierResults::overwrite))
      folder_.end_overwriting();
    if (outcome.kept_tables) return outcome;
    folder_.warn_of_other_pairs();

    for (PredictionObserver* observer : observers_) observer->on_summary(outcome);
    return outcome;
  }

 private:
  std::size_t done_before() const { return plan_.pairs.size() - pending_.size(); }

  void show_progress(std::size_t pairs_done) const {
    for (PredictionObserver* observer : observers_) observer->on_progress(pairs_done);
  }

  /// Beside a GPU, the host has a core to spare for the next pair's files.
  std::future<Pair> read_ahead(std::size_t place, const Device& device) const {
    if (device.kind() != DeviceKind::gpu || place >= pending_.size() || pending_[place]->scans ||
        pending_[place]->files.moving.image.path.empty())
      return {};
    return std::async(std::launch::async, [this, place] {
      cpu::use_threads(1);
      return read_pair(pending_[place]->files, plan_.point_space);
    });
  }

  bool attempt(const PairTask& task, const Worker& worker, std::future<Pair> being_read) const {
    const auto fail = [&](const char* cause) {
      if (plan_.is_lone_pair) throw;
      for (const PredictionObserver* observer : observers_) observer->on_failure(task, cause);
      return false;
    };
    try {
      PairOutput output{plan_.folder_of(task), folder_.new_record(task)};
      worker(task, output, std::move(being_read));
      folder_.commit(task, output);
      return true;
    } catch (const std::runtime_error& error) {
      return fail(error.what());
    } catch (const std::bad_alloc&) {
      return fail("out of memory");
    }
  }

  const PredictionPlan& plan_;

  const PredictionObservers& observers_;
  ResultFolder folder_;
  std::vector<const PairTask*> pending_;
  std::set<const PairTask*> failed_;
};

class ScoreTables final : public PredictionObserver {
 public:
  explicit ScoreTables(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void on_summary(const PredictionOutcome& outcome) override {
    write_csv(folder_ / kMetricsFile, metrics_table(outcome.records));
    if (const std::vector<CsvRow> stages = stages_table(outcome.records); stages.size() > 1)
      write_csv(folder_ / kStagesFile, stages);
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace

PredictionOutcome run_prediction(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, PredictionObservers observers) {
  ScoreTables tables(plan.folder);
  observers.insert(observers.begin(), &tables);
  const auto make_worker = [&](Device& device) -> Worker {
    return [&, registrar = method.make_registrar(device)](const PairTask& task, PairOutput& output,
                                                          std::future<Pair> being_read) {
      predict_pair(plan, task, registrar, observers, device, output, std::move(being_read));
    };
  };
  return run_tasks(plan, method.identity, make_worker, job, observers);
}

PredictionOutcome run_tasks(const PredictionPlan& plan, std::string_view identity,
                            const std::function<Worker(Device&)>& make_worker, Job& job,
                            const PredictionObservers& observers) {
  PredictionRun run(plan, identity, observers);
  run.announce(job);
  job.run([&](Device& device, ReplicaGroup& group) {
    // Reading and scoring use the replica's cores, also when its device is a GPU.
    cpu::use_threads(job.threads_per_replica());
    run.run_replica(make_worker(device), device, group);
  });
  return job.writes() ? run.summarise() : PredictionOutcome{};
}

}  // namespace voxwarp
