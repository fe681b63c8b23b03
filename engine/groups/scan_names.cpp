#include "engine/groups/scan_names.h"

#include "core/error.h"
#include "core/text.h"
#include "data/io/volume_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// With the names of `depth` folders before it.
std::string name_of(const fs::path& image, int depth) {
  fs::path path = fs::absolute(image).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::string name = volume_name(path).value_or(is_picture(path) ? path.stem() : path.filename());
  for (; depth > 0 && (path = path.parent_path()).has_filename(); --depth)
    name.insert(0, path.filename().string() + "_");
  return name;
}

}  // namespace

std::vector<std::string> distinct_names(const Paths& images) {
  constexpr int kDeepest = 8;
  for (int depth = 0;; ++depth) {
    // The folders lie beside these.
    std::set<std::string> taken{"template.nii.gz", "template_label.nii.gz", "metrics.csv",
                                "stages.csv",      "volumes.csv",           "report.html"};
    std::vector<std::string> names;
    for (const fs::path& image : images) {
      const std::string name = name_of(image, depth);
      if (taken.insert(to_lower_case(name)).second) {
        names.push_back(name);
      } else if (depth == kDeepest) {
        throw InputError("{} is given twice, or in two formats\n  give each scan once",
                         image.string());
      }
    }
    if (names.size() == images.size()) return names;
  }
}

}  // namespace voxwarp
