// The files that a command reads: which they are, whether they have changed, and that no result
// takes the place of one.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

using Paths = std::vector<std::filesystem::path>;

/// Every file that is read for this name: a folder's DICOM slices, a header and its data, or else
/// the file alone. What is missing or damaged is left for the reader to explain.
Paths files_behind(const std::filesystem::path& path);

/// Sixteen hexadecimal digits.
std::string digest_of(std::string_view bytes);
/// Of the bytes of files_behind(path), and not of their names or times. A pipe is not read.
std::string digest_of_files(const std::filesystem::path& path);

/// Knows an input under any name, and through any link.
class InputSet {
 public:
  explicit InputSet(const Paths& paths);

  /// An InputError if writing or removing `output` would lose an input.
  void refuse_to_replace(const std::filesystem::path& output) const;

 private:
  std::set<std::filesystem::path> real_paths_;
};

}  // namespace voxwarp
