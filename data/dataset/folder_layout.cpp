#include <algorithm>
#include <climits>

#include "core/error.h"
#include "core/log.h"
#include "data/dataset/named_files.h"
#include "data/dataset/scan_list.h"
#include "data/io/limits.h"
#include "data/io/volume_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// nnU-Net names an image <case>_0000, with further modalities from _0001 on, and its label <case>.
/// Returns the files of each modality under their cases' names. Decathlon sets whose cases are
/// themselves numbered with four digits are one modality, as they are.
std::map<int, NamedFiles> by_modality(const NamedFiles& images) {
  constexpr std::size_t kSuffixLength = 5;
  std::map<int, NamedFiles> modalities;
  for (const auto& [name, source] : images) {
    const std::size_t end = name.size() - std::min(name.size(), kSuffixLength);
    if (name.find_last_not_of("0123456789") != end || name[end] != '_' ||
        name.size() < kSuffixLength)
      return {{0, images}};
    modalities[std::stoi(name.substr(end + 1))].emplace(name.substr(0, end), source);
  }
  if (modalities[0].size() < std::min<std::size_t>(images.size(), 2)) return {{0, images}};
  return modalities;
}

/// The folders, or HDF5 files, named <prefix>images<suffix>, <prefix>labels<suffix> and so on.
class ScanFolders {
 public:
  ScanFolders(fs::path root, std::string prefix, const FolderSearch& search, Problems& problems)
      : root_(std::move(root)), prefix_(std::move(prefix)), search_(search), problems_(problems) {
    if (search.h5 || !prefix_.empty() || find_entry(root_, "images")) return;
    const char* suffix = search.split == SplitName::test ? "Ts" : "Tr";
    if (find_entry(root_, std::string("images") + suffix)) suffix_ = suffix;
  }

  NamedFiles images() const {
    const std::string name = name_of("images", FileKind::volume);
    const std::optional<fs::path> place = find_entry(root_, name);
    NamedFiles images = list("images", FileKind::volume);
    if (!place && !search_.h5 && prefix_.empty()) {
      images = list_folder(root_, FileKind::volume, problems_, Depth::top);
    }
    if (images.empty() && place) throw InputError("{} holds no volumes", place->string());
    if (images.empty()) {
      throw InputError(
          "{} has no {}\n  {} data in format {} keeps its images there; check dir, type and format",
          root_.string(), search_.h5 ? "file " + name : "folder " + name,
          kDatasetTypeNames[static_cast<int>(search_.type)], search_.h5 ? "h5" : "nifti");
    }
    return suffix_.empty() ? images : by_modality(images).at(0);
  }

  /// Each image with its label, mask and points.
  std::map<std::string, ScanFiles> scans(const NamedFiles& images) const {
    std::map<std::string, ScanFiles> scans;
    for (const auto& [name, image] : images) scans[name].image = image;
    if (!suffix_.empty()) add_modalities(scans);
    for (int channel = 2; channel <= kMostChannels; ++channel) {
      for (const auto& [name, file] :
           companions(images, fmt::format("images_{}", channel), FileKind::volume))
        scans[name].more_channels.push_back(file);
    }
    if (search_.labels) {
      for (const auto& [name, file] : companions(images, "labels", FileKind::volume)) {
        scans[name].label = file;
      }
    }
    for (const auto& [name, file] : companions(images, "masks", FileKind::volume)) {
      scans[name].mask = file;
    }
    for (const auto& [name, file] : companions(images, "points", FileKind::points)) {
      scans[name].points = file.path;
    }
    return scans;
  }

 private:
  /// Every case needs every modality, or one would take the channel of another.
  void add_modalities(std::map<std::string, ScanFiles>& scans) const {
    std::map<int, NamedFiles> modalities = by_modality(list("images", FileKind::volume));
    const int count =
        std::min(modalities.rbegin()->first + 1, search_.modalities.value_or(INT_MAX));
    if (count > kMostChannels) {
      throw InputError(
          "{} has {} modalities, and a scan at most {} channels\n  take the first few with "
          "dataset.channels",
          root_.string(), count, kMostChannels);
    }
    const auto lacks = [&](const std::string& name, int modality) {
      problems_.push_back(
          fmt::format("the case {} in {} has no modality _{:04}", name, root_.string(), modality));
    };
    for (int modality = 1; modality < count; ++modality) {
      NamedFiles& files = modalities[modality];
      for (auto& [name, scan] : scans) {
        const auto file = files.extract(name);
        file ? scan.more_channels.push_back(file.mapped()) : lacks(name, modality);
      }
      for (const auto& left_over : files) lacks(left_over.first, 0);
    }
  }

  bool is_h5(FileKind kind) const { return search_.h5 && kind == FileKind::volume; }

  std::string name_of(const std::string& role, FileKind kind) const {
    return prefix_ + role + suffix_ + (is_h5(kind) ? ".h5" : "");
  }

  NamedFiles list(const std::string& role, FileKind kind) const {
    const std::optional<fs::path> place = find_entry(root_, name_of(role, kind));
    if (!place) return {};
    if (!is_h5(kind)) return list_folder(*place, kind, problems_);
    NamedFiles datasets;
    for (const std::string& name : list_h5_datasets(*place)) datasets[name] = {*place, name};
    return datasets;
  }

  /// The files of a role under the names of their images. Warns about those that have none.
  NamedFiles companions(const NamedFiles& images, const std::string& role, FileKind kind) const {
    Matches matches = match_by_name(images, list(role, kind));
    if (const std::vector<VolumeSource>& unused = matches.left_over; !unused.empty()) {
      log_warning("no image has the name of {}{}", to_string(unused.front()),
                  unused.size() > 1 ? fmt::format(", or of {} more there", unused.size() - 1) : "");
    }
    return std::move(matches.by_image);
  }

  fs::path root_;
  std::string prefix_;
  std::string suffix_;
  FolderSearch search_;
  Problems& problems_;
};

void add_pairs(ScanList& scan_list, const fs::path& folder, const FolderSearch& search,
               Problems& problems) {
  const ScanFolders moving(folder, "moving_", search, problems);
  const ScanFolders fixed(folder, "fixed_", search, problems);
  const NamedFiles moving_images = moving.images();
  const Matches partners = match_by_name(moving_images, fixed.images());
  const auto lacks_partner = [&](const VolumeSource& image, std::string_view side) {
    problems.push_back(fmt::format("{} has no {} image of the same name", to_string(image), side));
  };
  for (const auto& [name, image] : moving_images) {
    if (!partners.by_image.contains(name)) lacks_partner(image, "fixed");
  }
  for (const VolumeSource& image : partners.left_over) lacks_partner(image, "moving");
  const std::map<std::string, ScanFiles> moving_scans = moving.scans(moving_images);
  for (const auto& [name, scan] : fixed.scans(partners.by_image)) {
    scan_list.pairs.push_back({scan_list.add(moving_scans.at(name)), scan_list.add(scan)});
  }
}

/// The folder that an image lies in, or the <group> of a dataset named group-<group>-<image>.
std::optional<std::string> group_of(const std::string& name, bool h5) {
  const std::size_t end = name.rfind(h5 ? '-' : '/');
  constexpr std::string_view kPrefix = "group-";
  if (end == std::string::npos || (h5 && (!name.starts_with(kPrefix) || end < kPrefix.size()))) {
    return std::nullopt;
  }
  return name.substr(0, end);
}

}  // namespace

void add_folder(ScanList& scan_list, const fs::path& folder, const FolderSearch& search,
                Problems& problems) {
  if (std::error_code error; !fs::is_directory(folder, error)) {
    throw InputError(
        "{}.dir names {}, which is not a folder{}", config_path(search.split), folder.string(),
        folder.is_absolute() ? "" : "\n  paths start from " + fs::current_path().string());
  }
  if (search.type == DatasetType::paired) {
    add_pairs(scan_list, folder, search, problems);
    return;
  }
  const ScanFolders folders(folder, "", search, problems);
  std::map<std::string, std::vector<int>> groups;
  for (const auto& [name, scan] : folders.scans(folders.images())) {
    if (search.type == DatasetType::unpaired) {
      scan_list.add(scan);
    } else if (const auto group = group_of(name, search.h5)) {
      groups[*group].push_back(scan_list.add(scan));
    } else {
      problems.push_back(fmt::format(
          "{} is in no group\n  grouped data {}", to_string(scan.image),
          search.h5 ? "names its datasets group-<group>-<image>" : "has a folder for each group"));
    }
  }
  for (auto& entry : groups) scan_list.groups.push_back(std::move(entry.second));
}

FolderSearch guess_layout(const fs::path& folder) {
  FolderSearch search;
  search.h5 = find_entry(folder, "images.h5") || find_entry(folder, "fixed_images.h5");
  if (find_entry(folder, search.h5 ? "fixed_images.h5" : "fixed_images")) {
    search.type = DatasetType::paired;
    return search;
  }
  Problems found_again_later;
  const NamedFiles images = ScanFolders(folder, "", search, found_again_later).images();
  std::map<std::optional<std::string>, int> group_sizes;
  for (const auto& entry : images) ++group_sizes[group_of(entry.first, search.h5)];
  const bool most_have_company = 2 * group_sizes.size() <= images.size();
  if (!group_sizes.contains(std::nullopt) && most_have_company) search.type = DatasetType::grouped;
  return search;
}

}  // namespace voxwarp
