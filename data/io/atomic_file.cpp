#include "data/io/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "core/error.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

// The name is always the same, so what a killed process left is reused rather than piled up.
fs::path hidden(fs::path file, const char* prefix = ".new-") {
  return file.replace_filename(prefix + file.filename().string());
}

}  // namespace

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)), temporary_(hidden(fs::absolute(path_), ".partial-")) {
  std::error_code error;
  fs::create_directories(temporary_.parent_path(), error);
  if (error) fail(error.value());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail(errno);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail(errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  // Network file systems report a full disk only now.
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0) fail(errno);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail(errno);
  // Not every file system can sync a folder, and the file is whole either way.
  const int folder = open(temporary_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  temporary_.clear();
}

void AtomicFile::fail(int error_number) const {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  throw RunError("cannot write {}: {}\n  {}; files written earlier are unharmed", path_.string(),
                 std::strerror(error_number),
                 is_full ? "free some space or raise the quota" : "check the folder and its disk");
}

void write_file_atomically(const fs::path& path, std::string_view content) {
  AtomicFile file(path);
  file.append(content);
  file.commit();
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const fs::path& file : files_) fs::remove(hidden(file), ignored);
}

fs::path StagedFiles::stage(const fs::path& file) { return hidden(files_.emplace_back(file)); }

fs::path StagedFiles::place_of(const fs::path& file) { return hidden(file); }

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
