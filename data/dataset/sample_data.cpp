#include "data/dataset/sample_data.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/error.h"
#include "data/dataset/dataset_options.h"
#include "data/dataset/phantom.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "builtin:";
/// Changes whenever the phantoms do, so that no older copy is read.
constexpr std::string_view kFolderName = "sample-data-1";

/// How many subjects each split has, by type: one scan, one pair or one group each.
constexpr std::array<std::array<int, 3>, 3> kSubjects = {{{12, 3, 3}, {24, 6, 6}, {8, 2, 2}}};
constexpr int kScansInGroup = 3;

/// The user's cache folder. A cluster node may mount the home folder read-only or not at all.
fs::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "voxwarp"}, {"HOME", ".cache/voxwarp"}}) {
    const char* base = std::getenv(variable);
    if (base == nullptr || base[0] != '/') continue;
    fs::path folder = fs::path(base) / below;
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error && access(folder.c_str(), W_OK) == 0) return folder;
  }
  return fs::temp_directory_path() / fmt::format("voxwarp-{}", getuid());
}

void write_scan(const fs::path& root, const std::string& prefix, const std::string& name,
                const Scan& scan) {
  const std::string file = name + ".nii.gz";
  write_volume(root / (prefix + "images") / file, scan.image);
  write_volume(root / (prefix + "labels") / file, *scan.label, VolumeKind::label);
  if (prefix.empty()) return;
  write_volume(root / (prefix + "masks") / file, *scan.mask, VolumeKind::label);
  write_points(root / (prefix + "points") / (name + ".csv"), scan.points_lps, PointSpace::lps,
               scan.image.grid);
}

void write_split(const fs::path& root, DatasetType type, int split) {
  for (int n = 0; n < kSubjects[static_cast<int>(type)][split]; ++n) {
    const int subject = 1000 * static_cast<int>(type) + 100 * split + n;
    const std::string name = fmt::format("subject_{:02}", n);
    if (type == DatasetType::unpaired) {
      write_scan(root, "", name, make_phantom(subject, 0));
    } else if (type == DatasetType::paired) {
      write_scan(root, "fixed_", name, make_phantom(subject, 0));
      write_scan(root, "moving_", name, make_phantom(subject, 1));
    } else {
      for (int visit = 0; visit < kScansInGroup; ++visit) {
        write_scan(root, "", fmt::format("{}/visit_{}", name, visit), make_phantom(subject, visit));
      }
    }
  }
}

/// The folder appears whole or not at all. Of several processes that race, the first wins.
void write_whole(const fs::path& folder, DatasetType type, int split) {
  const auto failure = [&](const std::string& cause) {
    return RunError(
        "cannot write the sample data to {}: {}\n  set XDG_CACHE_HOME to a folder of yours",
        folder.string(), cause);
  };
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  if (error) throw failure(error.message());
  std::string partial = folder.parent_path() / ".partial-XXXXXX";
  if (mkdtemp(partial.data()) == nullptr) throw failure(std::strerror(errno));
  try {
    write_split(partial, type, split);
  } catch (...) {
    fs::remove_all(partial, error);
    throw;
  }
  fs::rename(partial, folder, error);
  if (!error) return;
  fs::remove_all(partial);
  if (!fs::exists(folder)) throw failure(error.message());
}

}  // namespace

fs::path resolve_builtin(const std::string& dir) {
  if (!dir.starts_with(kPrefix)) return dir;
  for (int type = 0; type < std::ssize(kDatasetTypeNames); ++type) {
    for (int split = 0; split < std::ssize(kSplitNames); ++split) {
      const fs::path name = fs::path(kDatasetTypeNames[type]) / kSplitNames[split];
      if (name != dir.substr(kPrefix.size())) continue;
      fs::path folder = cache_folder() / kFolderName / name;
      if (!fs::exists(folder)) write_whole(folder, static_cast<DatasetType>(type), split);
      return folder;
    }
  }
  throw InputError(
      "there is no sample data named {}\n  expected builtin:, then unpaired, paired or grouped, "
      "then /train, /valid or /test",
      dir);
}

}  // namespace voxwarp
