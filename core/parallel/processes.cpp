#include "core/parallel/processes.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <limits>

#include "core/parallel/shared_library.h"
#include "core/parallel/transport.h"

namespace voxwarp {
namespace {

std::atomic<bool> has_failed = false;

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

// MPI_Finalize would wait for processes that are waiting for this one, so a process that failed
// aborts instead. It does so at exit, by when its error has been printed.
void leave(int status, void* transport) {
  std::fflush(nullptr);
  if (has_failed) static_cast<Transport*>(transport)->abort(std::max(status, 1));
  static_cast<Transport*>(transport)->finish();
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

int as_message_size(std::size_t bytes) {
  expect(bytes <= std::numeric_limits<int>::max(), "{} bytes are too many for one message", bytes);
  return static_cast<int>(bytes);
}

}  // namespace

Place launched_as() {
  // Open MPI, MPICH and its relatives, then srun. An mpirun inside a Slurm job sets two pairs.
  constexpr std::array<std::array<const char*, 2>, 3> kVariables{
      {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& names : kVariables) {
    const char* index = std::getenv(names[0]);
    const char* count = std::getenv(names[1]);
    if (index != nullptr && count != nullptr) {
      return {std::atoi(index), std::max(1, std::atoi(count))};
    }
  }
  return {};
}

Processes::Processes(Seconds timeout) : transport_(the_transport()), timeout_(timeout) {}

Place Processes::place() const {
  return transport_ ? Place{transport_->process(), transport_->processes()} : Place{};
}

std::vector<std::string> Processes::concatenate(const std::vector<std::string>& texts) {
  std::string own;
  for (const std::string& text : texts) own += text + '\0';
  const std::vector<std::size_t> lengths = gather(own.size());
  const std::size_t longest = *std::max_element(lengths.begin(), lengths.end());
  own.resize(longest);
  std::string all(longest * lengths.size(), '\0');
  gather_bytes(own.data(), all.data(), longest);

  std::vector<std::string> result;
  for (std::size_t process = 0; process < lengths.size(); ++process) {
    for (std::size_t at = 0; at < lengths[process]; at += result.back().size() + 1) {
      result.emplace_back(&all[process * longest + at]);
    }
  }
  return result;
}

Place Processes::place_among_equals(const std::string& key) {
  const std::vector<std::string> keys = concatenate({key});
  return {static_cast<int>(std::count(keys.begin(), keys.begin() + place().index, key)),
          static_cast<int>(std::count(keys.begin(), keys.end(), key))};
}

// MPI_Allreduce promises neither an order nor equal bits everywhere. Here each process adds up one
// slice and shares it, which moves no more data.
template <class T>
void Processes::sum(std::span<T> values) {
  if (transport_ == nullptr) return;
  const std::size_t count = transport_->processes();
  const std::size_t slice = (values.size() + count - 1) / count;
  std::vector<T> whole(values.begin(), values.end());
  whole.resize(slice * count);
  std::vector<T> terms(whole.size());
  transport_->start_all_to_all(whole.data(), terms.data(), as_message_size(slice * sizeof(T)));
  wait();
  for (std::size_t process = 1; process < count; ++process) {
    for (std::size_t at = 0; at < slice; ++at) terms[at] += terms[process * slice + at];
  }
  gather_bytes(terms.data(), whole.data(), slice * sizeof(T));
  std::copy_n(whole.begin(), values.size(), values.begin());
}

template void Processes::sum(std::span<float>);
template void Processes::sum(std::span<double>);

void Processes::mark_failed() { has_failed = true; }

void Processes::end_all(int status) {
  std::fflush(nullptr);
  if (transport_ != nullptr) transport_->abort(status);
  std::_Exit(status);
}

void Processes::gather_bytes(const void* sent, void* received, std::size_t bytes) {
  if (transport_ == nullptr) {
    std::copy_n(static_cast<const std::byte*>(sent), bytes, static_cast<std::byte*>(received));
    return;
  }
  transport_->start_all_gather(sent, received, as_message_size(bytes));
  wait();
}

// An exchange that is given up is never advanced again, so its buffers may go.
void Processes::wait() {
  poll_until([this](Seconds waited) {
    if (waited > timeout_) throw timed_out("the other processes", timeout_);
    try {
      return transport_->is_done();
    } catch (const std::runtime_error& error) {
      throw RunError("lost contact with another process: {}", error.what());
    }
  });
}

}  // namespace voxwarp
