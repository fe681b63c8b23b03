#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace voxwarp {

/// A library that is loaded while the program runs, so that the program starts without it. It is
/// never unloaded, as it may have started threads.
class SharedLibrary {
 public:
  /// A bare file name is searched for as the system's loader would. Check `is_loaded` afterwards.
  explicit SharedLibrary(const std::string& name);

  /// Whether the process has one of that file name already, from whichever folder.
  static bool is_in_process(const std::string& name);

  bool is_loaded() const { return handle_ != nullptr; }
  /// The loader's reason.
  const std::string& failure() const { return failure_; }
  /// Where it was found.
  std::filesystem::path path() const;

  /// Throws InputError if there is no such function.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string failure_;
};

/// More folders in which to look for NVIDIA's libraries. A host fills it before it opens a GPU.
std::vector<std::filesystem::path>& host_library_folders();

}  // namespace voxwarp
