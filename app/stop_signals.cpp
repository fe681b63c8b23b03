#include "app/stop_signals.h"

#include <atomic>

namespace voxwarp {
namespace {

std::atomic<int> first_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler may not take a lock");

void note_signal(int signal) {
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

}  // namespace

StopSignals::StopSignals() {
  first_signal = 0;
  for (std::size_t n = 0; n < kSignals.size(); ++n) {
    struct sigaction action {};
    action.sa_handler = note_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | (kSignals[n] == SIGINT ? SA_RESETHAND : 0));
    sigaction(kSignals[n], &action, &previous_[n]);
  }
}

StopSignals::~StopSignals() {
  for (std::size_t n = 0; n < kSignals.size(); ++n) sigaction(kSignals[n], &previous_[n], nullptr);
}

int StopSignals::received() { return first_signal; }

}  // namespace voxwarp
