#pragma once

#include <cstdint>
#include <filesystem>

namespace voxwarp {

inline constexpr std::uint64_t kMegabyte = 1 << 20;

/// The bytes that this process may use: the least of the machine's memory and the limits of the
/// process's control groups, version 1 or 2. `root` is the folder that holds proc and sys.
std::uint64_t memory_limit_bytes(const std::filesystem::path& root = "/");

}  // namespace voxwarp
