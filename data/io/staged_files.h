#pragma once

#include <filesystem>
#include <vector>

namespace voxwarp {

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

  /// Removes `outdated` in order, and then moves the files into place in the order of their
  /// staging.
  void commit(const std::vector<std::filesystem::path>& outdated);

 private:
  std::vector<std::filesystem::path> files_;
};

}  // namespace voxwarp
