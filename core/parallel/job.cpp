#include "core/parallel/job.h"

#include <thread>

#include "core/parallel/replica.h"

namespace voxwarp {
namespace {

using Body = std::function<void(Device&, ReplicaGroup&)>;
using Clock = std::chrono::steady_clock;

/// Runs the replicas of this process on threads, and keeps watch from the calling thread.
class Supervisor {
 public:
  Supervisor(Team& team, const JobRequest& request)
      : team_(team), request_(request), replicas_(team.layout.local_replicas) {}

  void run(const Body& body) {
    {
      std::vector<std::jthread> threads;
      threads.reserve(team_.layout.local_replicas);
      for (int member = 0; member < team_.layout.local_replicas; ++member) {
        threads.emplace_back([this, member, &body] { work(member, body); });
      }
      watch();
    }
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void work(int member, const Body& body) {
    std::optional<Replica> replica;
    try {
      replica.emplace(team_, member);
      show(member, &*replica);
      check_all_reduce(replica->device(), *replica);
      body(replica->device(), *replica);
      replica->finish();
    } catch (const Abandoned&) {
      // The replica that failed has the error to tell.
    } catch (...) {
      const std::lock_guard lock(mutex_);
      fail(std::current_exception());
    }
    show(member, nullptr);
    replica.reset();
    const std::lock_guard lock(mutex_);
    ++ended_;
    changed_.notify_one();
  }

  void show(int member, const Replica* replica) {
    const std::lock_guard lock(mutex_);
    replicas_[member] = replica;
  }

  /// The caller holds the mutex.
  void fail(const std::exception_ptr& error) {
    if (error_) return;
    error_ = error;
    failed_at_ = Clock::now();
    team_.rendezvous.abandon();
  }

  void watch() {
    std::unique_lock lock(mutex_);
    const auto all_ended = [this] { return ended_ == replicas_.size(); };
    while (!changed_.wait_for(lock, std::chrono::milliseconds(100), all_ended)) {
      for (const Replica* replica : replicas_) {
        if (replica == nullptr || replica->stalled_for() <= team_.timeout) continue;
        fail(std::make_exception_ptr(timed_out("the other GPUs", team_.timeout)));
      }
      if (!error_ || Clock::now() - failed_at_ <= request_.timeouts.grace) continue;
      // run() still joins the replica, which may use whatever the caller would free by unwinding.
      team_.processes.mark_failed();
      if (request_.on_stuck_replica) request_.on_stuck_replica(error_, request_.timeouts.grace);
      return;
    }
  }

  Team& team_;
  const JobRequest& request_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<const Replica*> replicas_;
  std::size_t ended_ = 0;
  std::exception_ptr error_;
  Clock::time_point failed_at_;
};

gpu::CommunicatorId share_communicator_id(Processes& processes) {
  const bool is_first = processes.place().index == 0;
  return processes.gather(is_first ? gpu::new_communicator_id() : gpu::CommunicatorId{})[0];
}

}  // namespace

Job::Job(const JobRequest& request)
    : request_(request),
      processes_(request.connect ? request.connect() : nullptr, request.timeouts.collective),
      layout_(lay_out(request, processes_)) {}

void Job::run(const Body& body) try {
  const Seconds timeout = request_.timeouts.collective;
  Team team{layout_, processes_, timeout,
            layout_.uses_nccl ? share_communicator_id(processes_) : gpu::CommunicatorId{},
            Rendezvous(layout_.local_replicas, layout_.first_rank, timeout)};
  if (replicas() > 1) return Supervisor(team, request_).run(body);
  Replica only(team, 0);
  body(only.device(), only);
  only.finish();
} catch (...) {
  processes_.mark_failed();
  throw;
}

}  // namespace voxwarp
