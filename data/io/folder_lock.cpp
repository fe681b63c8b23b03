#include "data/io/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

bool is_named(int descriptor, const fs::path& name) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(name.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

FolderLock::FolderLock(fs::path folder, std::string_view flag) : folder_(std::move(folder)) {
  std::error_code unreadable;
  made_folder_ = !fs::exists(folder_, unreadable);
  while (!try_to_lock(flag)) close(descriptor_);
}

// The lock is on a file because NFS cannot lock a folder. False if the last holder removed that
// file between our opening and our locking it, when a lock on it keeps nobody out.
bool FolderLock::try_to_lock(std::string_view flag) {
  make_output_folder(folder_);
  descriptor_ = open(file().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    throw InputError("cannot write {}: {}\n  choose another {}", file().string(), last_error(),
                     flag);
  }
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return is_named(descriptor_, file());
  if (errno == EWOULDBLOCK) {
    close(descriptor_);
    throw InputError("another run is writing into {}\n  stop it, or choose another {}",
                     folder_.string(), flag);
  }
  log_warning("cannot lock {} ({}), so make sure that no other run uses it", folder_.string(),
              last_error());
  return true;
}

FolderLock::~FolderLock() {
  unlink(file().c_str());
  close(descriptor_);
  if (made_folder_) rmdir(folder_.c_str());
}

}  // namespace voxwarp
