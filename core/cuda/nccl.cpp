#include "core/cuda/nccl.h"

#include "core/cuda/gpu.h"
#include "core/cuda/library_search.h"

namespace voxwarp::gpu {
namespace {

/// The first with communicators that do not block, and so can be given up.
constexpr int kOldestVersion = 21400;
constexpr std::string_view kRemedy = "put the folder of NCCL 2.14 or later on LD_LIBRARY_PATH";

}  // namespace

void Nccl::check(ncclResult_t result, const char* call) const {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw RunError(
      "NCCL failed in {}: {}; {}\n"
      "  NCCL_DEBUG=INFO shows more; in a container, /dev/shm needs 1 GB or so",
      call, get_error_string(result), get_last_error(nullptr));
}

int Nccl::version() const {
  int code = 0;
  get_version(&code);
  return code;
}

Nccl load_nccl(const std::filesystem::path& usual) {
  const SharedLibrary library = find_library(usual.filename(), {usual.parent_path()});
  if (!library.is_loaded()) {
    throw Unavailable("NCCL cannot be loaded: {}\n  {}", library.failure(), kRemedy);
  }
  const auto get_version = VOXWARP_FUNCTION(library, ncclGetVersion);
  if (Nccl{.get_version = get_version}.version() < kOldestVersion) {
    throw Unavailable("{} is too old\n  {}", library.path().string(), kRemedy);
  }
  return {library.path(),
          get_version,
          VOXWARP_FUNCTION(library, ncclGetErrorString),
          VOXWARP_FUNCTION(library, ncclGetLastError),
          VOXWARP_FUNCTION(library, ncclGetUniqueId),
          VOXWARP_FUNCTION(library, ncclCommInitRankConfig),
          VOXWARP_FUNCTION(library, ncclCommGetAsyncError),
          VOXWARP_FUNCTION(library, ncclAllReduce),
          VOXWARP_FUNCTION(library, ncclCommFinalize),
          VOXWARP_FUNCTION(library, ncclCommDestroy),
          VOXWARP_FUNCTION(library, ncclCommAbort)};
}

}  // namespace voxwarp::gpu
