#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/memory_limit.h"
#include "data/scan.h"

namespace voxwarp {

inline constexpr std::uint64_t kMegabyte = 1 << 20;

/// Keeps the scans that are read first, until it is full, and never evicts one. Every epoch visits
/// every scan once, so replacing the least recently used would drop each just before its next use.
/// Any thread may call it.
class ScanCache {
 public:
  ScanCache(std::uint64_t capacity_bytes, PointSpace point_space)
      : capacity_bytes_(capacity_bytes), point_space_(point_space) {}

  std::shared_ptr<const Scan> get(const ScanFiles& files);

 private:
  std::uint64_t capacity_bytes_;
  PointSpace point_space_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Scan>> scans_;
  std::uint64_t used_bytes_ = 0;
};

std::uint64_t bytes_of(const Scan& scan);

/// Equal for equal files, for use as the key of a map.
std::string key_of(const ScanFiles& files);

}  // namespace voxwarp
