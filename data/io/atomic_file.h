#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"

namespace voxwarp {

/// A file that appears under its name whole or not at all. It is written under a hidden name in the
/// same folder, which is made if it is missing. Failures are RunErrors.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~AtomicFile();

  void append(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail(int error_number) const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view content);

/// Files that replace earlier ones together. Until then each has a hidden name beside its own, and
/// what was not committed goes with this.
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// Where to write what will become `file`.
  std::filesystem::path stage(const std::filesystem::path& file);

  /// All that were staged, by their final names.
  const std::vector<std::filesystem::path>& files() const { return files_; }
  /// Where one of those lies until the commit.
  static std::filesystem::path place_of(const std::filesystem::path& file);
  /// Removes `outdated` in order, and then moves the files into place in the order of their
  /// staging.
  void commit(const std::vector<std::filesystem::path>& outdated);

 private:
  std::vector<std::filesystem::path> files_;
};

/// Bytes that are made a block at a time, so that they are never all in memory.
struct Blocks {
  Index count = 0;
  /// Called from several threads.
  std::function<std::string(Index)> make;
};

void append_plain(AtomicFile& file, const Blocks& blocks);

/// Appends one gzip member, compressed on the calling thread's parallel_for. Its bytes do not
/// depend on the number of threads.
void append_gzip(AtomicFile& file, const Blocks& blocks);

}  // namespace voxwarp
