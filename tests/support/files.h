#pragma once

#include <filesystem>
#include <string>

namespace voxwarp::test {

/// The folder that holds tests/reference and configs: VOXWARP_SOURCE_DIR if that is set, and
/// otherwise the nearest such folder above the test program.
std::filesystem::path source_folder();
/// The real scans and the peer beside the checkout. A test that needs them skips without them.
std::filesystem::path shared_folder();
/// The folder of the test program, which also holds voxwarp.
std::filesystem::path program_folder();

std::string read_file(const std::filesystem::path& path);
/// Makes the missing folders.
void write_file(const std::filesystem::path& path, const std::string& content);

/// An empty folder that is removed with all it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace voxwarp::test

#define SKIP_WITHOUT_SHARED_DATA()                                       \
  if (!std::filesystem::exists(voxwarp::test::shared_folder() / "data")) \
  GTEST_SKIP() << "needs ../shared/data"
