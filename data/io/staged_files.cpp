#include "data/io/staged_files.h"

#include "core/error.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

// The name is always the same, so what a killed process left is reused rather than piled up.
fs::path hidden(fs::path file) { return file.replace_filename(".new-" + file.filename().string()); }

}  // namespace

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const fs::path& file : files_) fs::remove(hidden(file), ignored);
}

fs::path StagedFiles::stage(const fs::path& file) { return hidden(files_.emplace_back(file)); }

void StagedFiles::commit(const std::vector<fs::path>& outdated) {
  for (const fs::path& file : outdated) {
    // Another thread may remove the same file first.
    std::error_code error;
    if (fs::is_regular_file(file, error) && !fs::remove(file, error) && error) {
      throw RunError("cannot remove the earlier {}: {}", file.string(), error.message());
    }
  }
  for (const fs::path& file : files_) {
    std::error_code error;
    fs::rename(hidden(file), file, error);
    if (error) throw RunError("cannot write {}: {}", file.string(), error.message());
  }
  files_.clear();
}

}  // namespace voxwarp
