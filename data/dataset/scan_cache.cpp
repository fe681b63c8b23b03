#include "data/dataset/scan_cache.h"

namespace voxwarp {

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
