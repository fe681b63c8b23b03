#include "app/launch.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "core/parallel/shared_library.h"
#include "core/parallel/transport.h"

namespace voxwarp {
namespace {

SharedLibrary load_module() {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  const std::filesystem::path path = program.parent_path().parent_path() / "lib/libvoxwarp_mpi.so";
  SharedLibrary module(path);
  if (module.is_loaded()) return module;
  throw InputError(
      "started as one of {} processes, but {}\n"
      "  or start one process, which can use all the GPUs of its machine",
      launched_as().count,
      std::filesystem::exists(path)
          ? fmt::format("MPI cannot be loaded: {}\n  load the MPI that voxwarp was built with,",
                        module.failure())
          : "this voxwarp was built without MPI\n  install MPI and build again,");
}

// It runs at exit, by when any error has been printed.
void leave(int status, void* transport) {
  std::fflush(nullptr);
  if (transport != nullptr) static_cast<Transport*>(transport)->leave(std::max(status, 1));
}

Transport* start_transport() {
  const int launched = launched_as().count;
  if (launched == 1) return nullptr;
  const auto start =
      load_module().function<decltype(voxwarp_start_transport)>("voxwarp_start_transport");
  Transport* transport = nullptr;
  try {
    transport = start();
  } catch (const std::runtime_error& error) {
    throw RunError("cannot start MPI: {}", error.what());
  }
  on_exit(leave, transport);
  if (transport->processes() != launched) {
    throw InputError(
        "started as one of {} processes, but MPI sees {}\n"
        "  use the mpirun of the MPI that voxwarp was built with, or srun --mpi=pmix",
        launched, transport->processes());
  }
  return transport;
}

Transport* the_transport() {
  static Transport* const transport = start_transport();
  return transport;
}

/// Readers of MINC point stderr elsewhere for a while.
std::FILE* const kStream = stderr;

[[noreturn]] void end_all_processes(const std::exception_ptr& first_error, Seconds grace) {
  int status = 1;
  try {
    std::rethrow_exception(first_error);
  } catch (const std::exception& error) {
    if (dynamic_cast<const InputError*>(&error) != nullptr) status = 2;
    fmt::print(kStream, "error: {}\n  a replica did not stop within {:g} s; ending the process\n",
               error.what(), grace.count());
  }
  leave(status, the_transport());
  std::_Exit(status);
}

std::atomic<int> first_signal = 0;
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler may not take a lock");

void note_signal(int signal) {
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

}  // namespace

Place launched_as() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const auto place_in = [](const char* index_name, const char* count_name) -> std::optional<Place> {
    const char* index = std::getenv(index_name);
    const char* count = std::getenv(count_name);
    if (index == nullptr || count == nullptr) return std::nullopt;
    return Place{std::atoi(index), std::max(1, std::atoi(count))};
  };
  // An mpirun inside a Slurm job sets its own variables beside Slurm's.
  if (const auto open_mpi = place_in("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"))
    return *open_mpi;
  // The shell of `srun --pty` has all the variables of a task, but what is typed there runs once.
  // MPICH's mpirun sets the last of these.
  if (is_set("SLURM_PTY_PORT") && isatty(STDIN_FILENO) != 0 && !is_set("MPI_LOCALNRANKS"))
    return {};
  if (const auto pmi = place_in("PMI_RANK", "PMI_SIZE")) return *pmi;
  // Without PMIx, the first task may be such a shell. Any other is told that MPI cannot see it.
  const auto slurm = place_in("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  return slurm && (is_set("PMIX_RANK") || slurm->index > 0) ? *slurm : Place{};
}

JobRequest launched_job_request() {
  return {.connect = the_transport, .on_stuck_replica = end_all_processes};
}

StopSignals::StopSignals() {
  first_signal = 0;
  for (std::size_t n = 0; n < kSignals.size(); ++n) {
    struct sigaction action {};
    action.sa_handler = note_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | (kSignals[n] == SIGINT ? SA_RESETHAND : 0));
    sigaction(kSignals[n], &action, &previous_[n]);
    // That is how nohup asks for a run to go on.
    if (kSignals[n] == SIGHUP && previous_[n].sa_handler == SIG_IGN)
      sigaction(SIGHUP, &previous_[n], nullptr);
  }
}

StopSignals::~StopSignals() {
  for (std::size_t n = 0; n < kSignals.size(); ++n) sigaction(kSignals[n], &previous_[n], nullptr);
}

int StopSignals::received() { return first_signal; }

}  // namespace voxwarp
