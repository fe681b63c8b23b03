#include "data/dataset/named_files.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "data/io/volume_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// In lower case and without accents. macOS stores an accent apart from its letter and Linux
/// usually does not, so two names that look alike may differ in their bytes.
std::string plain_form(std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  std::string parts;
  icu::StringByteSink sink(&parts);
  // Bytes that are not UTF-8 pass through, so names in other encodings stay distinct.
  icu::Normalizer2::getNFDInstance(status)->normalizeUTF8(0, name, sink, nullptr, status);
  std::string plain;
  for (std::size_t n = 0; n < parts.size();) {
    const std::string two_bytes = parts.substr(n, 2);
    const bool is_accent = two_bytes >= "\u0300" && two_bytes <= "\u036f";
    if (!is_accent) plain += parts[n];
    n += is_accent ? 2 : 1;
  }
  return to_lower_case(plain);
}

/// Sorted, and without what operating systems and archivers leave behind.
std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!is_hidden(entry.path())) entries.push_back(entry.path());
  }
  if (error) throw InputError("cannot list the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

std::optional<std::string> stem_of(const fs::path& file, FileKind kind) {
  if (kind == FileKind::volume) return volume_name(file);
  const std::string name = file.filename().string();
  for (const std::string_view ending : {".csv", ".fcsv", ".mrk.json"}) {
    if (to_lower_case(name).ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return std::nullopt;
}

struct FolderWalk {
  FileKind kind;
  Depth depth;
  Problems& problems;
  NamedFiles files;
  /// The real paths of the folders being listed, to which a link may lead back.
  std::vector<fs::path> ancestors;

  void add(const std::string& name, const fs::path& path) {
    const auto [entry, is_new] = files.emplace(name, path);
    if (is_new) return;
    problems.push_back(fmt::format("{} and {} have the same name\n  remove or rename one of them",
                                   to_string(entry->second), path.string()));
  }

  void visit(const fs::path& folder, const std::string& prefix) {
    const fs::path real = fs::canonical(folder);
    if (std::ranges::find(ancestors, real) != ancestors.end()) return;
    ancestors.push_back(real);
    for (const fs::path& path : visible_entries(folder)) {
      std::error_code error;
      const fs::file_status status = fs::status(path, error);
      const std::string name = prefix + path.filename().string();
      if (!fs::is_directory(status)) {
        const std::optional<std::string> stem = stem_of(path, kind);
        if (stem && fs::exists(status)) {
          add(prefix + *stem, path);
        } else if (!fs::exists(status) && (stem || !path.has_extension())) {
          problems.push_back(fmt::format("{} is a link that leads nowhere", path.string()));
        }
      } else if (kind == FileKind::volume && is_dicom_folder(path)) {
        add(name, path);
      } else if (depth == Depth::all) {
        visit(path, name + "/");
      }
    }
    ancestors.pop_back();
  }
};

}  // namespace

NamedFiles list_folder(const fs::path& folder, FileKind kind, Problems& problems, Depth depth) {
  FolderWalk walk{kind, depth, problems};
  walk.visit(folder, "");
  return std::move(walk.files);
}

std::optional<fs::path> find_entry(const fs::path& folder, std::string_view name) {
  if (std::error_code error; fs::exists(folder / name, error)) return folder / name;
  for (const fs::path& path : visible_entries(folder)) {
    if (to_lower_case(path.filename().string()) != to_lower_case(name)) continue;
    if (std::error_code error; fs::exists(path, error)) return path;
    throw InputError("{} is a link that leads nowhere", path.string());
  }
  return std::nullopt;
}

Matches match_by_name(const NamedFiles& images, NamedFiles files) {
  struct Namesakes {
    std::vector<std::string> images;
    std::vector<VolumeSource> files;
  };
  Matches matches;
  std::map<std::string, Namesakes> rest;
  for (const auto& [name, image] : images) {
    if (files.contains(name)) {
      matches.by_image.insert(files.extract(name));
    } else {
      rest[plain_form(name)].images.push_back(name);
    }
  }
  for (const auto& [name, file] : files) rest[plain_form(name)].files.push_back(file);
  for (const auto& [plain, alike] : rest) {
    if (alike.images.size() == 1 && alike.files.size() == 1) {
      matches.by_image.emplace(alike.images.front(), alike.files.front());
    } else {
      matches.left_over.insert(matches.left_over.end(), alike.files.begin(), alike.files.end());
    }
  }
  return matches;
}

}  // namespace voxwarp
