// The part of NCCL that replicas need, loaded while the program runs.
#pragma once

#include <nccl.h>

#include <filesystem>
#include <string>

namespace voxwarp::gpu {

struct Nccl {
  std::string path;
  decltype(&ncclGetVersion) get_version;
  decltype(&ncclGetErrorString) get_error_string;
  decltype(&ncclGetLastError) get_last_error;
  decltype(&ncclGetUniqueId) get_unique_id;
  decltype(&ncclCommInitRankConfig) init_rank;
  decltype(&ncclCommGetAsyncError) get_state;
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclCommFinalize) finalize;
  decltype(&ncclCommDestroy) destroy;
  decltype(&ncclCommAbort) abort;

  /// Throws RunError; ncclInProgress is no failure.
  void check(ncclResult_t result, const char* call) const;
  int version() const;
};

/// Looks for a library with the file name of `usual` (see find_library). Throws Unavailable.
Nccl load_nccl(const std::filesystem::path& usual);

/// The one that this program uses; the back end that it links defines this. Throws Unavailable.
const Nccl& nccl();

}  // namespace voxwarp::gpu
