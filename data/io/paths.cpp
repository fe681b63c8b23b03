#include "data/io/paths.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/volume_file.h"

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

std::string expand_home(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::size_t end = std::min(path.find('/'), path.size());
  const std::string user(path.substr(1, end - 1));
  const char* home = user.empty() ? std::getenv("HOME") : nullptr;
  if (home == nullptr) {
    const passwd* account = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
    if (account == nullptr) return std::string(path);
    home = account->pw_dir;
  }
  return home + std::string(path.substr(end));
}

std::string read_input_file(const std::filesystem::path& path, std::string_view what,
                            std::size_t max_bytes) {
  const auto unreadable = [&] {
    return InputError("cannot read the {} {}: {}", what, path.string(), std::strerror(errno));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) throw unreadable();
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (content.size() + count > max_bytes) {
      throw InputError("{} is too large to be a {}: the limit is {} bytes", path.string(), what,
                       max_bytes);
    }
    content.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
  return content;
}

void make_output_folder(const std::filesystem::path& folder) {
  if (folder.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw InputError("cannot write into the folder {}: {}\n  choose another place for the output",
                     folder.string(), error.message());
  }
}

std::string name_for_now() { return local_time("%Y%m%d-%H%M%S"); }

void refuse_dicom_output(const fs::path& out) {
  const std::optional<Extension> extension = extension_of(out);
  if (!extension || extension->format != Format::dicom) return;
  throw InputError(
      "voxwarp does not write DICOM, as the name {} asks\n  write NIfTI, and convert it with "
      "plastimatch convert --output-dicom, or a label with dcmqi's itkimage2segimage",
      out.string());
}

FolderLock::FolderLock(fs::path folder, std::string_view flag) : folder_(std::move(folder)) {
  refuse_dicom_output(folder_);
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
