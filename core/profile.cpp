#include "core/profile.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "core/device.h"

namespace voxwarp {
namespace {

using Clock = std::chrono::steady_clock;

thread_local const char* current_op = nullptr;
thread_local OpProfile* current_profile = nullptr;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

OpScope::OpScope(const char* name, Direction direction) : direction_(direction) {
  if (name == nullptr || current_op != nullptr) return;
  if (current_profile != nullptr) {
    current_profile->device_.synchronize();
    start_ = Clock::now();
  }
  current_op = name;
  range_.emplace(name);
}

OpScope::~OpScope() {
  if (!range_) return;
  const std::string_view name = std::exchange(current_op, nullptr);
  if (current_profile == nullptr) return;
  try {
    current_profile->device_.synchronize();
  } catch (...) {
    return;  // A device that has failed, or a job that is abandoned, says so again at its next use.
  }
  std::vector<OpTimes::Op>& ops = current_profile->times_.ops;
  auto op = std::ranges::find(ops, name, &OpTimes::Op::name);
  if (op == ops.end()) op = ops.insert(op, {name});
  (direction_ == Direction::forward ? op->forward_seconds : op->backward_seconds) +=
      seconds_since(start_);
}

const char* OpScope::current() { return current_op; }

OpProfile::OpProfile(Device& device, OpTimes& times)
    : device_(device),
      times_(times),
      outer_(std::exchange(current_profile, this)),
      start_(Clock::now()) {}

bool OpProfile::is_running() { return current_profile != nullptr; }

OpProfile::~OpProfile() {
  current_profile = outer_;
  times_.seconds += seconds_since(start_);
  std::ranges::sort(times_.ops, std::greater(), &OpTimes::Op::seconds);
}

std::string describe(const OpTimes& times, std::int64_t steps) {
  const double to_milliseconds = 1000 / static_cast<double>(steps);
  const auto total_of = [&](double seconds) {
    return fmt::format("{:>10.2f}{:>7.1f}%", seconds * to_milliseconds,
                       100 * seconds / times.seconds);
  };
  std::string table = fmt::format("{:<22}{:>10}{:>10}{:>10}{:>8}\n", "milliseconds a step",
                                  "forward", "backward", "both", "share");
  double other = times.seconds;
  for (const OpTimes::Op& op : times.ops) {
    table +=
        fmt::format("{:<22}{:>10.2f}{:>10.2f}{}\n", op.name, op.forward_seconds * to_milliseconds,
                    op.backward_seconds * to_milliseconds, total_of(op.seconds()));
    other -= op.seconds();
  }
  return table + fmt::format("{:<42}{}\n{:<42}{}", "other", total_of(other), "total",
                             total_of(times.seconds));
}

}  // namespace voxwarp
