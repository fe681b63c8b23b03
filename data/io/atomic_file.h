#pragma once

#include <filesystem>
#include <string_view>

namespace voxwarp {

/// A file that appears under its name whole or not at all. It is written under a hidden name in the
/// same folder, which is made if it is missing. Failures are RunErrors.
class AtomicFile {
 public:
  /// `ending` is added to the hidden name, for a library that goes by the extension.
  explicit AtomicFile(std::filesystem::path path, std::string_view ending = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~AtomicFile();

  void append(std::string_view bytes);
  void commit();

  /// For a library that writes the file itself, in place of append().
  const std::filesystem::path& hidden_path() const { return temporary_; }
  [[noreturn]] void fail(int error_number) const;

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view content);

}  // namespace voxwarp
