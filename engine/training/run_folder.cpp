#include "engine/training/run_folder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <system_error>

#include "core/log.h"
#include "data/io/atomic_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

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
  write_file_atomically(folder.file_list(), fmt::format("{}\n", fmt::join(files, "\n")));
}

}  // namespace voxwarp
