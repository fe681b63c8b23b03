#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace voxwarp::test {

namespace fs = std::filesystem;

fs::path source_folder() {
  if (const char* given = std::getenv("VOXWARP_SOURCE_DIR")) return given;
  for (fs::path at = program_folder(); at.has_relative_path(); at = at.parent_path()) {
    if (fs::exists(at / "tests" / "reference")) return at;
  }
  throw std::runtime_error("cannot find tests/reference; set VOXWARP_SOURCE_DIR");
}

fs::path shared_folder() { return source_folder().parent_path() / "shared"; }

fs::path program_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const fs::path& path, const std::string& content) {
  fs::create_directories(absolute(path).parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path.string());
}

TemporaryFolder::TemporaryFolder() {
  std::string name = (fs::temp_directory_path() / "voxwarp-test-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace voxwarp::test
