// Lists folders as people keep them, and matches their files by name.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset/scan_list.h"

namespace voxwarp {

/// Files by their paths under a folder, without extensions; or the datasets of an HDF5 file.
using NamedFiles = std::map<std::string, VolumeSource>;

enum class FileKind { volume, points };

enum class Depth { top, all };

/// Follows links, and passes over hidden files and those of other kinds.
NamedFiles list_folder(const std::filesystem::path& folder, FileKind kind, Problems& problems,
                       Depth depth = Depth::all);

/// The entry of `folder` that has this name in any letter case.
std::optional<std::filesystem::path> find_entry(const std::filesystem::path& folder,
                                                std::string_view name);

struct Matches {
  /// Under the names of their images.
  NamedFiles by_image;
  std::vector<VolumeSource> left_over;
};

/// Gives each image the file of its name. Of the rest, an image and a file match if they alone have
/// some name once letter case and accents are ignored.
Matches match_by_name(const NamedFiles& images, NamedFiles files);

}  // namespace voxwarp
