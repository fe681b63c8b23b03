#include "app/config_flags.h"

#include <algorithm>

#include "core/config/spelling.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/paths.h"
#include "deepreg/older_layout.h"
#include "engine/config/config_files.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

fs::path find_config(const std::string& name) {
  fs::path path = expand_home(name);
  std::error_code error;
  if (fs::exists(path, error) || error) return path;
  std::vector<std::string> shipped;
  for (const auto& entry : fs::directory_iterator(shipped_config_folder(), error)) {
    if (entry.path().extension() != ".yaml") continue;
    if (entry.path().filename() == path || entry.path().stem() == path) {
      log_info("using the shipped config {}", fs::canonical(entry.path()).string());
      return entry.path();
    }
    shipped.push_back(entry.path().filename());
  }
  std::ranges::sort(shipped);
  throw InputError("cannot find the config {} from {}\n  the shipped configs are: {}", name,
                   fs::current_path().string(), join_names({shipped.begin(), shipped.end()}));
}

}  // namespace

fs::path shipped_config_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/voxwarp/configs";
}

Setting load_config(const std::vector<std::string>& names,
                    const std::vector<std::string>& assignments, Setting base) {
  std::vector<fs::path> files(names.size());
  std::ranges::transform(names, files.begin(), find_config);
  return layer_configs(files, assignments, std::move(base), translate_older_layout);
}

}  // namespace voxwarp
