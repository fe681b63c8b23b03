#include "data/io/masked_crc.h"

#include <isa-l/crc.h>

#include <bit>

namespace voxwarp {

std::uint32_t masked_crc32c(std::string_view bytes) {
  constexpr std::size_t kBlock = 1 << 30;  // ISA-L counts bytes in an int.
  std::uint32_t state = ~0U;
  for (std::size_t at = 0; at < bytes.size(); at += kBlock) {
    const std::string_view block = bytes.substr(at, kBlock);
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(block.data())),
                        static_cast<int>(block.size()), state);
  }
  return std::rotr(~state, 15) + 0xa282ead8U;
}

}  // namespace voxwarp
