#pragma once

#include <array>
#include <csignal>

namespace voxwarp {

/// While one lives, SIGTERM, SIGINT and SIGUSR1 are noted instead of ending the process. A second
/// SIGINT does end it, for a user who will not wait.
class StopSignals {
 public:
  static constexpr std::array kSignals = {SIGTERM, SIGINT, SIGUSR1};

  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The first signal that arrived, or zero. Any thread may ask.
  static int received();

 private:
  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace voxwarp
