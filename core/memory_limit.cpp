#include "core/memory_limit.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/error.h"

namespace voxwarp {

namespace fs = std::filesystem;

std::uint64_t memory_limit_bytes(const fs::path& root) {
  auto limit = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE);
  if (rlimit own{}; getrlimit(RLIMIT_AS, &own) == 0)
    limit = std::min<std::uint64_t>(limit, own.rlim_cur);
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is id:controllers:path, and version 2 lists no controllers.
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && controllers.find("memory") == std::string::npos) continue;
    // A scheduler limits the job's group, which lies above that of the job's step.
    for (fs::path folder = fs::path(group).relative_path();; folder = folder.parent_path()) {
      std::ifstream file(root / "sys/fs/cgroup" / controllers / folder /
                         (is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
      if (std::uint64_t bytes = 0; file >> bytes) limit = std::min(limit, bytes);
      if (folder.empty()) break;
    }
  }
  return limit;
}

void require_memory(double bytes, std::string_view what, std::string_view remedy) {
  const std::uint64_t most = memory_limit_bytes();
  // Libraries and stacks take addresses that they never use.
  if (rlimit own{}; getrlimit(RLIMIT_AS, &own) == 0 && own.rlim_cur == most) bytes += 0.25e9;
  const auto limit = static_cast<double>(most);
  if (bytes <= limit) return;
  throw InputError(
      "{} needs about {:.2f} GB of memory, and this process may use {:.2f} GB\n  give it more, or "
      "{}",
      what, bytes / 1e9, limit / 1e9, remedy);
}

}  // namespace voxwarp
