#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace voxwarp {

/// The bytes that this process may use: the least of the machine's memory, its own limit, and those
/// of its control groups, version 1 or 2. `root` is the folder that holds proc and sys.
std::uint64_t memory_limit_bytes(const std::filesystem::path& root = "/");

/// An InputError with both figures and the `remedy`, unless `what` can have so many bytes.
void require_memory(double bytes, std::string_view what, std::string_view remedy);

}  // namespace voxwarp
