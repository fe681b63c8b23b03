#include "data/io/input_set.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/volume_file.h"

namespace voxwarp {

namespace fs = std::filesystem;

Paths files_behind(const fs::path& path) try {
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    Paths slices(fs::directory_iterator(path, missing), {});
    std::erase_if(slices,
                  [](const fs::path& file) { return is_hidden(file) || !is_dicom_file(file); });
    std::ranges::sort(slices);
    return slices;
  }
  const std::optional<Extension> extension = extension_of(path);
  if (extension && extension->format == Format::nifti_pair) return nifti_files(path);
  Paths files;
  if (extension && (extension->format == Format::nrrd || extension->format == Format::metaimage))
    files = detached_data_files(path);
  files.push_back(path);
  return files;
} catch (const InputError&) {
  return {path};
}

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string digest_of_files(const fs::path& path) {
  std::string digests;
  std::string block(1 << 18, '\0');
  for (const fs::path& file : files_behind(path)) {
    if (std::error_code missing; !fs::is_regular_file(file, missing)) continue;
    for (std::ifstream stream(file, std::ios::binary); stream;) {
      stream.read(block.data(), std::ssize(block));
      digests += digest_of(std::string_view(block).substr(0, stream.gcount()));
    }
  }
  return digest_of(digests);
}

InputSet::InputSet(const Paths& paths) {
  for (const fs::path& path : std::set(paths.begin(), paths.end())) {
    for (const fs::path& file : files_behind(path)) {
      std::error_code missing;
      if (fs::path real = fs::canonical(file, missing); !missing)
        real_paths_.insert(std::move(real));
    }
  }
}

void InputSet::refuse_to_replace(const fs::path& output) const {
  if (std::error_code missing; real_paths_.contains(fs::canonical(output, missing)))
    throw InputError("the results would replace the input {}\n  choose another --out",
                     output.string());
}

}  // namespace voxwarp
