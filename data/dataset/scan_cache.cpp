#include "data/dataset/scan_cache.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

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

std::shared_ptr<const Scan> ScanCache::get(const ScanFiles& files) {
  if (files.in_memory) return files.in_memory;
  const std::string key = key_of(files);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = scans_.find(key); found != scans_.end()) return found->second;
  }
  auto scan = std::make_shared<const Scan>(read_scan(files, point_space_));
  const std::uint64_t bytes = bytes_of(*scan);
  const std::lock_guard lock(mutex_);
  if (used_bytes_ + bytes <= capacity_bytes_ && scans_.emplace(key, scan).second) {
    used_bytes_ += bytes;
  }
  return scan;
}

std::uint64_t bytes_of(const Scan& scan) {
  std::uint64_t values = scan.image.values.capacity();
  if (scan.label) values += scan.label->values.capacity();
  if (scan.mask) values += scan.mask->values.capacity();
  return values * sizeof(float) + scan.points_lps.capacity() * sizeof(Vec3);
}

std::string key_of(const ScanFiles& files) {
  std::string key = to_string(files.image);
  for (const auto& volume : {files.label, files.mask}) {
    key += '\0' + (volume ? to_string(*volume) : "");
  }
  for (const VolumeSource& channel : files.more_channels) key += '\0' + to_string(channel);
  return key + '\0' + files.points.value_or("").string();
}

}  // namespace voxwarp
