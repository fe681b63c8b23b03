#include <mpi.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>

#include "core/parallel/transport.h"

namespace voxwarp {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error(std::string(call) + " failed: " + text.data());
}

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
    if (provided < MPI_THREAD_SERIALIZED) {
      throw std::runtime_error("this MPI library was built without support for threads");
    }
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(MPI_COMM_WORLD, &process_), "MPI_Comm_rank");
    check(MPI_Comm_size(MPI_COMM_WORLD, &processes_), "MPI_Comm_size");
  }

  int process() const override { return process_; }
  int processes() const override { return processes_; }

  void start_all_gather(const void* sent, void* received, int bytes) override {
    check(
        MPI_Iallgather(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, MPI_COMM_WORLD, &request_),
        "MPI_Iallgather");
  }

  void start_all_to_all(const void* sent, void* received, int bytes) override {
    check(
        MPI_Ialltoall(sent, bytes, MPI_BYTE, received, bytes, MPI_BYTE, MPI_COMM_WORLD, &request_),
        "MPI_Ialltoall");
  }

  bool is_done() override {
    int done = 0;
    check(MPI_Test(&request_, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  }

  void mark_failed() noexcept override { has_failed_ = true; }
  // After a failure, MPI_Finalize would wait for processes that are waiting for this one.
  void leave(int status) noexcept override {
    if (has_failed_) MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
  }

 private:
  int process_ = 0;
  int processes_ = 1;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

Transport* voxwarp_start_transport() { return new MpiTransport; }

}  // namespace voxwarp
