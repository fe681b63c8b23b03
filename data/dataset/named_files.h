// Lists folders as people keep them, and matches their files by name.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset/catalogue.h"

namespace voxwarp::data {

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

/// Hands out the files that belong to images, and remembers which nobody asked for.
class Companions {
 public:
  explicit Companions(NamedFiles files);

  /// The file of this name, or else the only one that differs from it just in case and accents.
  std::optional<VolumeSource> take(const std::string& name);
  std::vector<VolumeSource> left_over() const;

 private:
  NamedFiles files_;
  std::multimap<std::string, std::string> names_by_plain_form_;
};

}  // namespace voxwarp::data
