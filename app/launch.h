// What a job does to the process that runs it, which only a program may decide.
#pragma once

#include "core/parallel/job.h"
#include "core/parallel/processes.h"

namespace voxwarp {

/// This process's place among those that mpirun or srun started. It reads only the environment.
Place launched_as();

/// A request for a job that spans those processes, and ends them all if a replica is stuck. The
/// first such job starts MPI, if there are several, and MPI ends when the process does.
JobRequest launched_job_request();

}  // namespace voxwarp
