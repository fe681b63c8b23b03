#include "engine/prediction/run_prediction.h"

#include <new>

#include "app/commands/commands.h"
#include "app/console/console.h"
#include "app/console/progress.h"
#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/parallel/replica_group.h"
#include "data/io/atomic_file.h"
#include "data/io/folder_lock.h"
#include "engine/prediction/earlier_results.h"
#include "engine/prediction/predict_pair.h"
#include "engine/prediction/summary.h"

namespace voxwarp {
namespace {

void wait_for_all(ReplicaGroup& group) {
  std::array<double, 1> nothing{};
  group.all_reduce_on_host(nothing);
}

std::vector<const PairTask*> pending_pairs(const PredictionPlan& plan,
                                           const std::string& method_digest) {
  std::vector<const PairTask*> pending;
  for (const PairTask& task : plan.pairs) {
    if (plan.earlier != EarlierResults::resume || !is_complete(plan, task, method_digest)) {
      pending.push_back(&task);
    }
  }
  if (pending.size() < plan.pairs.size()) {
    log_info("{} of {} pairs are complete already", plan.pairs.size() - pending.size(),
             plan.pairs.size());
  }
  return pending;
}

/// Runs the work on one pair. Among several, its failure is reported rather than passed on.
template <class Work>
bool attempt(const PredictionPlan& plan, const PairTask& task, const Work& work) {
  if (plan.is_lone_pair) {
    work();
    return true;
  }
  const auto fail = [&](const char* cause) {
    print_error(fmt::format("{}: {}", task.files.id, cause));
  };
  try {
    work();
    return true;
  } catch (const std::runtime_error& error) {
    fail(error.what());
  } catch (const std::bad_alloc&) {
    fail("out of memory");
  }
  return false;
}

}  // namespace

int run_prediction(const PredictionPlan& plan, const RegistrationMethod& method, Job& job) {
  std::optional<FolderLock> lock;
  if (job.writes()) {
    lock.emplace(plan.folder, plan.deepreg ? "--exp_name" : "--out");
  } else {
    hide_information();
  }
  check_output_folder(plan);
  const std::string method_digest = digest_of(method.identity);
  const std::vector<const PairTask*> pending = pending_pairs(plan, method_digest);
  const std::size_t replicas = job.replicas();
  for (std::size_t rank = 0; rank < replicas; ++rank) {
    log_info("replica {}: {}, pairs: {}", rank, job.device_names()[rank],
             (pending.size() + replicas - 1 - rank) / replicas);
  }

  std::optional<Progress> progress(std::in_place, "pairs", plan.pairs.size(),
                                   plan.pairs.size() - pending.size());
  std::set<const PairTask*> failed;
  job.run([&](Device& device, ReplicaGroup& group) {
    cpu::use_threads(job.threads_per_replica());
    const Registrar registrar = method.make_registrar(device);
    // Every process has looked at the folder before any changes it.
    wait_for_all(group);
    if (group.rank() == 0 && plan.earlier == EarlierResults::overwrite && !plan.is_lone_pair) {
      write_file_atomically(plan.folder / kOverwritingFile, method_digest);
    }
    std::vector<double> has_failed(pending.size());
    for (std::size_t first = 0; first < pending.size(); first += replicas) {
      // Keeping in step bounds each wait by the time of one pair, well within the job's timeout.
      wait_for_all(group);
      if (first + group.rank() >= pending.size()) continue;
      const PairTask& task = *pending[first + group.rank()];
      const auto work = [&] { predict_pair(plan, task, method_digest, registrar, device); };
      has_failed[first + group.rank()] = attempt(plan, task, work) ? 0 : 1;
      for (std::size_t n = first; group.rank() == 0 && n < first + replicas; ++n) {
        if (n < pending.size()) progress->advance();
      }
    }
    group.all_reduce_on_host(has_failed);
    for (std::size_t n = 0; group.rank() == 0 && n < pending.size(); ++n) {
      if (has_failed[n] > 0) failed.insert(pending[n]);
    }
  });
  progress.reset();
  return !job.writes() || summarise_prediction(plan, method.description, failed) ? kExitDone
                                                                                 : kExitFailed;
}

}  // namespace voxwarp
