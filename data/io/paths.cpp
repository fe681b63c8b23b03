#include "data/io/paths.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace voxwarp {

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

}  // namespace voxwarp
