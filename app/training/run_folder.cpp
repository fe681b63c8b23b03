#include "app/training/run_folder.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>

#include "app/paths.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/atomic_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

std::string last_error() { return std::generic_category().message(errno); }

/// A few of the lines that are in `some` and not in `others`. Both are sorted.
std::string describe_extra(const Lines& some, const Lines& others, std::string_view label) {
  constexpr std::size_t kShown = 5;
  Lines extra;
  std::ranges::set_difference(some, others, std::back_inserter(extra));
  std::string text;
  for (std::size_t n = 0; n < std::min(extra.size(), kShown); ++n) {
    text += fmt::format("\n  {}: {}", label, extra[n]);
  }
  if (extra.size() > kShown) text += fmt::format("\n  {}: {} more", label, extra.size() - kShown);
  return text;
}

}  // namespace

bool RunFolder::holds_a_run() const {
  std::error_code absent;
  return fs::exists(config(), absent) || fs::exists(metrics(), absent) ||
         (fs::exists(saves().path, absent) && !fs::is_empty(saves().path, absent));
}

RunLock::RunLock(const RunFolder& folder) : file_(folder.path / ".lock") {
  make_output_folder(folder.path);
  descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    throw InputError("cannot write into {}: {}\n  choose another --log_dir", folder.path.string(),
                     last_error());
  }
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) {
    close(descriptor_);
    throw InputError("another run is writing into {}\n  stop it, or choose another --exp_name",
                     folder.path.string());
  }
  log_warning("cannot lock {} ({}), so make sure that no other run uses it", folder.path.string(),
              last_error());
}

RunLock::~RunLock() {
  std::error_code ignored;
  const fs::path folder = file_.parent_path();
  if (std::distance(fs::directory_iterator(folder, ignored), {}) == 1) {
    fs::remove(file_, ignored);
    fs::remove(folder, ignored);
  }
  close(descriptor_);
}

void record_file_list(const RunFolder& folder, Lines files) {
  for (std::string& file : files) std::ranges::replace(file, '\n', ' ');
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  if (std::ifstream stored(folder.file_list()); stored) {
    Lines before;
    for (std::string line; std::getline(stored, line);) before.push_back(line);
    std::ranges::sort(before);
    if (before == files) return;
    log_warning(
        "the data files have changed since this run began, so it will differ from an unbroken "
        "one (sizes in bytes){}{}",
        describe_extra(before, files, "before"), describe_extra(files, before, "now"));
  }
  data::write_file_atomically(folder.file_list(), fmt::format("{}\n", fmt::join(files, "\n")));
}

}  // namespace voxwarp
