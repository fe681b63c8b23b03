#pragma once

#include <filesystem>
#include <string_view>

namespace voxwarp {

/// Makes an output folder, and keeps other runs out of it. The operating system holds the lock, so
/// it goes when the process does, however that ends. It leaves no file behind unless the process is
/// killed, and removes a folder that it made if that stayed empty.
class FolderLock {
 public:
  /// An InputError if another run holds the lock. `flag` is how the user chooses another folder.
  FolderLock(std::filesystem::path folder, std::string_view flag);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path file() const { return folder_ / ".lock"; }
  bool try_to_lock(std::string_view flag);

  std::filesystem::path folder_;
  bool made_folder_ = false;
  int descriptor_ = -1;
};

}  // namespace voxwarp
