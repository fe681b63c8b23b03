#pragma once

#include <cstdint>
#include <string_view>

namespace voxwarp {

/// The checksum in TensorFlow's files: CRC-32C, turned right by 15 bits, plus 0xa282ead8.
std::uint32_t masked_crc32c(std::string_view bytes);

}  // namespace voxwarp
