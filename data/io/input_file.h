#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/shape.h"

struct inflate_state;

namespace voxwarp {

/// Deflate cannot shrink data by more than this factor.
inline constexpr Index kBestCompression = 1032;

/// Reads a file from its start, through gzip if it starts like a gzip file, whatever its name.
/// Failures are InputErrors.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  /// Reads the gzip or zlib stream that starts at this byte.
  InputFile(std::filesystem::path path, Index compressed_from);
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  /// How many bytes have been read.
  Index position() const { return position_; }
  /// How many there are in all; for a compressed file, an upper bound.
  Index most_bytes() const { return most_bytes_; }

  /// Returns fewer than `count` bytes only at the end of the file.
  std::string read_up_to(Index count);
  /// Fills `bytes`, or says that the file is cut short.
  void read(std::span<char> bytes);
  /// Reads a compressed file to its end, where its checksum is.
  void verify();

 private:
  /// Returns the first two bytes there, which are still to be read.
  std::string open_at(Index start);
  void start_inflating(bool is_gzip);
  Index read_some(std::span<char> bytes);
  Index inflate(std::span<char> bytes);
  Index read_stored(std::span<char> bytes);

  std::filesystem::path path_;
  std::ifstream stream_;
  Index position_ = 0;
  Index most_bytes_ = 0;
  std::unique_ptr<inflate_state> inflater_;
  std::vector<char> compressed_;
};

/// An InputError that gives the reason, unless `path` is a file with content that may be read.
void check_readable(const std::filesystem::path& path);

[[noreturn]] void refuse_cut_short(const std::filesystem::path& path);

}  // namespace voxwarp
