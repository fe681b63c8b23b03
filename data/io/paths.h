#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace voxwarp {

/// Replaces a leading `~` or `~user` by that home folder, as a shell does.
std::string expand_home(std::string_view path);

/// The whole of a file or pipe that the user named, or an InputError that calls it `what`.
std::string read_input_file(const std::filesystem::path& path, std::string_view what,
                            std::size_t max_bytes);

/// Makes a folder and its missing parents, or throws an InputError that names the cause.
void make_output_folder(const std::filesystem::path& folder);

/// An InputError that names a tool for the job, if `out` is named as a DICOM file.
void refuse_dicom_output(const std::filesystem::path& out);

/// The local time as 20260131-235959: the default name of a run's folder.
std::string name_for_now();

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
