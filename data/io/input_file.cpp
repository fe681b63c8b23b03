#include "data/io/input_file.h"

#include <isa-l/igzip_lib.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/error.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr Index kBufferBytes = 1 << 17;
constexpr std::string_view kGzipMagic = "\x1f\x8b";

[[noreturn]] void refuse_unreadable(const fs::path& path) {
  throw InputError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

void check_readable(const fs::path& path) {
  if (access(path.c_str(), R_OK) != 0) {
    if (errno != ENOENT) refuse_unreadable(path);
    std::error_code error;
    throw InputError(
        "{} {}", path.string(),
        fs::is_symlink(path, error) ? "is a link to a file that does not exist" : "does not exist");
  }
  if (!fs::is_regular_file(path)) {
    throw InputError("{} is {}, where a file is expected", path.string(),
                     fs::is_directory(path) ? "a folder" : "a pipe or a device");
  }
  if (fs::is_empty(path)) throw InputError("{} is empty\n  copy or export it again", path.string());
}

void refuse_cut_short(const fs::path& path) {
  throw InputError(
      "{} is cut short or damaged: it holds less than its header promises\n"
      "  copy or export it again",
      path.string());
}

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  if (open_at(0) == kGzipMagic) start_inflating(/*is_gzip=*/true);
}

InputFile::InputFile(fs::path path, Index compressed_from) : path_(std::move(path)) {
  start_inflating(open_at(compressed_from) == kGzipMagic);
}

InputFile::~InputFile() = default;

std::string InputFile::read_up_to(Index count) {
  std::string bytes;
  while (std::ssize(bytes) < count) {
    const Index had = std::ssize(bytes);
    bytes.resize(std::min(count, had + kBufferBytes));
    bytes.resize(had + read_some(std::span(bytes).subspan(had)));
    if (std::ssize(bytes) == had) break;
  }
  return bytes;
}

void InputFile::read(std::span<char> bytes) {
  if (read_some(bytes) < std::ssize(bytes)) refuse_cut_short(path_);
}

void InputFile::verify() {
  while (inflater_ && !read_up_to(kBufferBytes).empty()) continue;
}

std::string InputFile::open_at(Index start) {
  check_readable(path_);
  stream_.open(path_, std::ios::binary);
  if (!stream_) refuse_unreadable(path_);
  most_bytes_ = static_cast<Index>(fs::file_size(path_)) - start;
  std::string magic(kGzipMagic.size(), '\0');
  stream_.seekg(start);
  read_stored(magic);
  stream_.clear();
  stream_.seekg(start);
  return magic;
}

void InputFile::start_inflating(bool is_gzip) {
  most_bytes_ *= kBestCompression;
  compressed_.resize(kBufferBytes);
  inflater_ = std::make_unique<inflate_state>();
  isal_inflate_init(inflater_.get());
  inflater_->crc_flag = is_gzip ? ISAL_GZIP : ISAL_ZLIB;
}

Index InputFile::read_some(std::span<char> bytes) {
  const Index count = inflater_ ? inflate(bytes) : read_stored(bytes);
  position_ += count;
  return count;
}

Index InputFile::inflate(std::span<char> bytes) {
  inflate_state& state = *inflater_;
  state.next_out = reinterpret_cast<std::uint8_t*>(bytes.data());
  state.avail_out = static_cast<std::uint32_t>(bytes.size());
  while (state.avail_out > 0) {
    if (state.avail_in == 0) {
      state.next_in = reinterpret_cast<std::uint8_t*>(compressed_.data());
      state.avail_in = static_cast<std::uint32_t>(read_stored(compressed_));
    }
    const bool is_starved = state.avail_in == 0;
    if (state.block_state == ISAL_BLOCK_FINISH) {
      // Parallel compressors write several members. Anything else that follows is padding.
      if (is_starved || *state.next_in != kGzipMagic[0]) break;
      isal_inflate_reset(&state);
    }
    if (isal_inflate(&state) < 0) {
      throw InputError("{} is damaged: it does not decompress\n  copy or export it again",
                       path_.string());
    }
    if (is_starved && state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH) {
      refuse_cut_short(path_);
    }
  }
  return std::ssize(bytes) - state.avail_out;
}

Index InputFile::read_stored(std::span<char> bytes) {
  if (stream_.read(bytes.data(), std::ssize(bytes)).bad()) refuse_unreadable(path_);
  return stream_.gcount();
}

}  // namespace voxwarp
