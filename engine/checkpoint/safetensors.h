// The safetensors format (github.com/huggingface/safetensors), for float32 arrays.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/host_array.h"

namespace voxwarp {

struct Safetensors {
  NamedArrays arrays;
  std::map<std::string, std::string> metadata;
};

/// Replaces the file atomically. The same content always gives the same bytes. The metadata gains
/// `checksum`: "xxh3:" and the 64-bit XXH3, in hexadecimal, of the header without that entry (as
/// compact JSON with sorted keys) followed by all the data.
void write_safetensors(const std::filesystem::path& path, const Safetensors& content);

/// Files from other programs have no checksum. One that is there is always verified.
enum class Checksum { optional, required };

/// Throws an InputError for a file that is unreadable, malformed, cut short or damaged, and never
/// allocates more than the file holds. The metadata is returned without `checksum`.
Safetensors read_safetensors(const std::filesystem::path& path,
                             Checksum checksum = Checksum::optional);

}  // namespace voxwarp
