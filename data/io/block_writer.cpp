#include "data/io/atomic_file.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "core/cpu/threads.h"
#include "core/error.h"

namespace voxwarp {
namespace {

using namespace std::string_view_literals;

// RFC 1952: deflate, with no name and no time.
constexpr std::string_view kGzipHeader = "\x1f\x8b\x08\0\0\0\0\0\0\x03"sv;

std::uint8_t* bytes_of(std::string& text) { return reinterpret_cast<std::uint8_t*>(text.data()); }

// A full flush ends on a byte and refers to nothing earlier, so the pieces can simply be joined.
// Empty on failure.
std::string deflate(std::string& block, bool is_last) {
  constexpr std::size_t kSlackBytes = 1024;
  std::string scratch(ISAL_DEF_LVL3_DEFAULT, '\0');
  std::string packed(block.size() + block.size() / 8 + kSlackBytes, '\0');
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  // At levels 1 and 2, ISA-L 2.30's bytes depend on the address of `stream`, and so on the run.
  stream->level = 3;
  stream->level_buf = bytes_of(scratch);
  stream->level_buf_size = static_cast<std::uint32_t>(scratch.size());
  stream->flush = FULL_FLUSH;
  stream->end_of_stream = is_last ? 1 : 0;
  stream->next_in = bytes_of(block);
  stream->avail_in = static_cast<std::uint32_t>(block.size());
  stream->next_out = bytes_of(packed);
  stream->avail_out = static_cast<std::uint32_t>(packed.size());
  packed.resize(isal_deflate_stateless(stream.get()) == COMP_OK ? stream->total_out : 0);
  return packed;
}

std::string little_endian(std::uint32_t number) {
  std::string bytes;
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

}  // namespace

void append_plain(AtomicFile& file, const Blocks& blocks) {
  for (Index n = 0; n < blocks.count; ++n) file.append(blocks.make(n));
}

void append_gzip(AtomicFile& file, const Blocks& blocks) {
  const Index batch = 2 * cpu::thread_count();
  std::vector<std::string> plain(batch);
  std::vector<std::string> packed(batch);
  std::uint32_t checksum = 0;
  std::uint64_t size = 0;
  file.append(kGzipHeader);
  for (Index first = 0; first < blocks.count; first += batch) {
    const Index count = std::min(batch, blocks.count - first);
    cpu::parallel_for(count, 2, [&](Index begin, Index end) {
      for (Index n = begin; n < end; ++n) {
        plain[n] = blocks.make(first + n);
        packed[n] = deflate(plain[n], first + n + 1 == blocks.count);
      }
    });
    for (Index n = 0; n < count; ++n) {
      expect(!packed[n].empty(), "append_gzip: ISA-L failed on {} bytes", plain[n].size());
      checksum = crc32_gzip_refl(checksum, bytes_of(plain[n]), plain[n].size());
      size += plain[n].size();
      file.append(packed[n]);
    }
  }
  file.append(little_endian(checksum) + little_endian(static_cast<std::uint32_t>(size)));
}

}  // namespace voxwarp
