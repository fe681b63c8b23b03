#include "data/dataset/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace voxwarp {

namespace fs = std::filesystem;

std::uint64_t memory_limit_bytes(const fs::path& root) {
  auto limit = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE);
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

}  // namespace voxwarp
