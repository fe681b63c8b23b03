// What a job does to the process that runs it, which only a program may decide.
#pragma once

#include <array>
#include <csignal>

#include "core/parallel/job.h"
#include "core/parallel/processes.h"

namespace voxwarp {

/// This process's place among those that mpirun or srun started. It reads only the environment.
Place launched_as();

/// A request for a job that spans those processes, and ends them all if a replica is stuck. The
/// first such job starts MPI, if there are several, and MPI ends when the process does.
JobRequest launched_job_request();

/// While one lives, these signals are noted instead of ending the process. A second SIGINT does
/// end it, for a user who will not wait.
class StopSignals {
 public:
  static constexpr std::array kSignals = {SIGTERM, SIGINT, SIGUSR1, SIGHUP, SIGPIPE};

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
