#include "core/parallel/rendezvous.h"

#include <algorithm>
#include <string>

namespace voxwarp {
namespace {

std::string describe(const Collective& collective) {
  if (collective.kind == Collective::Kind::finish) return "has finished";
  return fmt::format("sums {} {} values on the {}", collective.count, to_string(collective.dtype),
                     collective.kind == Collective::Kind::host_sum ? "host" : "device");
}

}  // namespace

void expect_in_step(std::span<const Collective> collectives, std::string_view member, int first) {
  for (std::size_t other = 1; other < collectives.size(); ++other) {
    if (collectives[other] == collectives[0]) continue;
    throw std::logic_error(fmt::format("collectives out of order: {0} {1} {2} while {0} {3} {4}",
                                       member, first, describe(collectives[0]), first + other,
                                       describe(collectives[other])));
  }
}

Rendezvous::Rendezvous(int members, int first_rank, Seconds timeout)
    : first_rank_(first_rank),
      timeout_(timeout),
      collectives_(members),
      values_(members),
      present_(members) {}

void Rendezvous::arrive(int member, const Collective& collective, void* values,
                        const Action& action) {
  std::unique_lock lock(mutex_);
  if (abandoned_) throw Abandoned{};
  collectives_[member] = collective;
  values_[member] = values;
  present_[member] = true;
  try {
    if (std::count(present_.begin(), present_.end(), false) > 0) return wait_for_others(lock);
    expect_in_step(collectives_, "replica", first_rank_);
    if (action) action(values_);
  } catch (...) {
    // Before the lock is released: nobody may touch the values of a member that is unwinding.
    abandoned_ = true;
    changed_.notify_all();
    throw;
  }
  present_.assign(present_.size(), false);
  ++round_;
  changed_.notify_all();
}

void Rendezvous::abandon() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  changed_.notify_all();
}

void Rendezvous::wait_for_others(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t round = round_;
  changed_.wait_for(lock, timeout_, [&] { return round_ != round || abandoned_; });
  if (round_ != round) return;
  if (abandoned_) throw Abandoned{};
  const auto absent = std::find(present_.begin(), present_.end(), false) - present_.begin();
  throw timed_out(fmt::format("replica {}", first_rank_ + absent), timeout_);
}

}  // namespace voxwarp
