#include "core/parallel/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/error.h"

namespace voxwarp {

// Global, because MPI's own plug-ins look for its symbols there.
SharedLibrary::SharedLibrary(const std::string& name)
    : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_GLOBAL)), failure_(handle_ ? "" : dlerror()) {}

bool SharedLibrary::is_in_process(const std::string& name) {
  return dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

std::vector<std::filesystem::path>& host_library_folders() {
  static std::vector<std::filesystem::path> folders;
  return folders;
}

std::filesystem::path SharedLibrary::path() const {
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  return map->l_name;
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    throw InputError("{} has no function {}\n  it is too old, or not the library that it seems",
                     path().string(), name);
  }
  return address;
}

}  // namespace voxwarp
