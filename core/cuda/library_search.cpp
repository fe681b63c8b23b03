#include "core/cuda/library_search.h"

#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

namespace voxwarp::gpu {

SharedLibrary find_library(const std::string& name,
                           const std::vector<std::filesystem::path>& folders) {
  // A second copy beside PyTorch's would mix two versions of the parts that it loads in turn.
  if (SharedLibrary::is_in_process(name)) return SharedLibrary(name);
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  std::istringstream list(variable != nullptr ? variable : "");
  std::vector<std::filesystem::path> places;
  for (std::string folder; std::getline(list, folder, ':');) places.emplace_back(folder);
  places.insert(places.end(), host_library_folders().begin(), host_library_folders().end());
  places.insert(places.end(), folders.begin(), folders.end());

  for (const std::filesystem::path& folder : places) {
    std::error_code unreadable;
    if (std::filesystem::exists(folder / name, unreadable)) return SharedLibrary(folder / name);
  }
  return SharedLibrary(name);
}

std::string dotted(int version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace voxwarp::gpu
