#include "engine/training/data_record.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "core/error.h"
#include "data/io/atomic_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
/// Each has a name, a space and a figure.
using LineSet = std::set<std::string>;

constexpr std::string_view kPairsLine = "the pairs of ";

LineSet listed(const RunPlan& plan, std::vector<std::string> (Split::*list)() const) {
  std::vector<std::string> lines = (plan.training.*list)();
  if (plan.validation) std::ranges::copy((*plan.validation.*list)(), std::back_inserter(lines));
  for (std::string& line : lines) std::ranges::replace(line, '\n', ' ');
  return {lines.begin(), lines.end()};
}

LineSet checksums_of(const RunPlan& plan) {
  LineSet lines = listed(plan, &Split::checksums);
  lines.insert(fmt::format("{}training {}", kPairsLine, plan.training.digest_of_pairs()));
  if (plan.validation)
    lines.insert(fmt::format("{}validation {}", kPairsLine, plan.validation->digest_of_pairs()));
  return lines;
}

/// The names in `some` that have no line in `others` with the same figure and last part.
std::set<std::string> unmatched(const LineSet& some, const LineSet& others) {
  const auto without_folders = [](const std::string& line) {
    return line.substr(line.rfind('/') + 1);
  };
  std::map<std::string, int> spare;
  for (const std::string& line : others)
    spare[without_folders(line)] += some.contains(line) ? 0 : 1;
  std::set<std::string> names;
  for (const std::string& line : some) {
    if (!others.contains(line) && spare[without_folders(line)]-- <= 0)
      names.insert(line.substr(0, line.rfind(' ')));
  }
  return names;
}

}  // namespace

void record_data(const RunPlan& plan) {
  const auto write = [](const fs::path& path, const LineSet& lines) {
    write_file_atomically(path, fmt::format("{}\n", fmt::join(lines, "\n")));
  };
  write(plan.folder.file_list(), listed(plan, &Split::file_list));
  write(plan.folder.checksums(), checksums_of(plan));
  if (!plan.recipe.dataset.split(SplitName::valid).is_held_out()) return;
  LineSet images;
  for (int n = 0; n < plan.validation.value().scan_count(); ++n)
    images.insert(to_string(plan.validation->scan_files(n).image));
  if (const auto& atlas = plan.recipe.dataset.atlas) images.erase(to_string(atlas->image));
  write(plan.folder.held_out(), images);
}

void expect_recorded_data(const RunPlan& plan) {
  // Earlier releases recorded no pairs, or only the sizes.
  const bool has_checksums = exists(plan.folder.checksums());
  std::ifstream file(has_checksums ? plan.folder.checksums() : plan.folder.file_list());
  LineSet before;
  for (std::string line; std::getline(file, line);) before.insert(line);
  const auto is_of_pairs = [](const std::string& line) { return line.starts_with(kPairsLine); };
  const LineSet now = !has_checksums                             ? listed(plan, &Split::file_list)
                      : std::ranges::any_of(before, is_of_pairs) ? checksums_of(plan)
                                                                 : listed(plan, &Split::checksums);

  std::set<std::string> gone = unmatched(before, now);
  std::vector<std::string> changes;
  for (const std::string& name : unmatched(now, before))
    changes.push_back((gone.erase(name) > 0 ? "changed: " : "new: ") + name);
  for (const std::string& name : gone) changes.push_back("gone: " + name);
  if (changes.empty()) return;

  constexpr std::size_t kShown = 8;
  if (const std::size_t count = changes.size(); count > kShown) {
    changes.resize(kShown);
    changes.push_back(fmt::format("and {} more", count - kShown));
  }
  throw InputError(
      "cannot resume {0}: the data has changed since the run began\n  {1}\n"
      "  restore it, or train on the new data in a new run, with --init_from {0} and another "
      "--exp_name",
      plan.folder.path.string(), fmt::join(changes, "\n  "));
}

}  // namespace voxwarp
