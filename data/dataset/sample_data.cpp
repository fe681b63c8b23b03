#include "data/dataset/sample_data.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "core/error.h"
#include "core/random.h"
#include "data/dataset/dataset_options.h"
#include "data/preprocess/augmentation.h"

namespace voxwarp {
namespace {

constexpr Extent kShape = Extent::cube(32);
constexpr double kSpacingMm = 2;

/// In voxels of the undeformed anatomy.
struct Ellipsoid {
  Vec3 centre;
  Vec3 radii;
  double brightness;

  /// From 1 inside to 0 outside, over about a voxel; 0.5 on the surface.
  double cover(const Vec3& at) const {
    const Vec3 from = at - centre;
    const double radius = length({from.x / radii.x, from.y / radii.y, from.z / radii.z});
    return std::clamp(0.5 + (1 - radius) * std::min({radii.x, radii.y, radii.z}) / 1.5, 0.0, 1.0);
  }
};

constexpr Ellipsoid kBody{{15.5, 15.5, 15.5}, {13, 12.5, 12}, 400};
constexpr std::array<Ellipsoid, 4> kOrgans = {{
    {{10.5, 12, 13}, {4.5, 5.5, 5.5}, 1000},
    {{20.5, 11.5, 17}, {4, 4.5, 5.5}, 100},
    {{14, 21, 19.5}, {5.5, 3.5, 4}, 750},
    {{19.5, 20, 11}, {3.5, 4, 4}, 600},
}};

/// A random shift, stretch and bend, whose parts have standard deviations in proportion to `size`.
void deform(Distortion& distortion, RandomStream random, double size) {
  const auto normal = [&](double deviation) {
    return size * deviation * Vec3{random.normal(), random.normal(), random.normal()};
  };
  Matrix3 linear;
  for (Vec3& column : linear.columns) column = column + normal(0.04);
  distortion.affine =
      distortion.affine * Affine::about(kBody.centre, linear) * Affine::translation(normal(0.8));
  distortion.bend(Extent::cube(3), kShape, Vec3::all(size * 1.2), random);
}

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
  write_points(root / (prefix + "points") / (name + ".csv"), {scan.points_lps}, PointSpace::lps,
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

Scan make_phantom(int subject, int visit) {
  Distortion distortion;
  deform(distortion, RandomStream({.sample = subject, .purpose = "phantom subject"}), 0.5);
  deform(distortion, RandomStream({0, visit, subject, "phantom visit"}), 1);
  RandomStream noise({0, visit, subject, "phantom noise"});
  const double gain = noise.uniform(0.8, 1.2);

  const Grid grid{kShape, kRasToLps * Affine{Matrix3::diagonal(Vec3::all(kSpacingMm)),
                                             -kSpacingMm * kBody.centre}};
  Scan scan{"phantom", Image::filled(grid), Image::filled(grid), Image::filled(grid)};
  const Transform to_anatomy = distortion.transform();
  for (int k = 0; k < kShape.k; ++k) {
    for (int j = 0; j < kShape.j; ++j) {
      for (int i = 0; i < kShape.i; ++i) {
        const Vec3 at = to_anatomy(Vec3::of(i, j, k));
        const double body = kBody.cover(at);
        if (body == 0) continue;
        double value = kBody.brightness;
        for (std::size_t n = 0; n < kOrgans.size(); ++n) {
          const double organ = kOrgans[n].cover(at);
          value = std::lerp(value, kOrgans[n].brightness, organ);
          if (organ > 0.5) scan.label->at(i, j, k) = static_cast<float>(n + 1);
        }
        value += 60 * std::sin(0.7 * at.x) * std::sin(0.6 * at.y) * std::sin(0.8 * at.z);
        value += noise.uniform(-15, 15);
        scan.image.at(i, j, k) = static_cast<float>(std::round(gain * body * value));
        scan.mask->at(i, j, k) = 1;
      }
    }
  }
  for (const Ellipsoid& organ : kOrgans) {
    for (const double side : {-1.0, 0.0, 1.0}) {
      const Vec3 landmark = organ.centre + Vec3{0, 0, side * organ.radii.z};
      scan.points_lps.push_back(grid.voxel_to_lps(to_anatomy.inverse()(landmark)));
    }
  }
  return scan;
}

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
