#include "engine/groups/template_journal.h"

#include <fmt/format.h>

#include <bit>
#include <fstream>

#include "data/io/atomic_file.h"
#include "data/transform/files/transform_file.h"

namespace voxwarp {
namespace {

/// Stored as its bytes, since only the build that wrote a journal reads it.
struct Numbers {
  Affine linear;
  Evidence evidence;
};

using Bytes = std::array<char, sizeof(Numbers)>;

constexpr std::string_view kBend = "bend.nii.gz";
constexpr std::string_view kVelocity = "velocity.nii.gz";
/// Written last.
constexpr std::string_view kNumbers = "numbers";

}  // namespace

Finding TemplateJournal::recall(int number, const std::function<Finding()>& find) const {
  if (folder_.empty()) return find();
  Bytes bytes{};
  if (!std::ifstream(file(number, kNumbers), std::ios::binary).read(bytes.data(), bytes.size())) {
    const Finding found = find();
    if (found.bend) write_field(file(number, kBend), *found.bend);
    if (found.velocity) write_field(file(number, kVelocity), *found.velocity);
    bytes = std::bit_cast<Bytes>(Numbers{found.linear, found.evidence});
    write_file_atomically(file(number, kNumbers), {bytes.data(), bytes.size()});
  }
  const auto field = [&](std::string_view part) {
    return exists(file(number, part)) ? std::optional(read_field(file(number, part)))
                                      : std::nullopt;
  };
  const auto [linear, evidence] = std::bit_cast<Numbers>(bytes);
  return {linear, evidence, field(kBend), field(kVelocity)};
}

Image TemplateJournal::bend(int number) const { return read_field(file(number, kBend)); }

std::filesystem::path TemplateJournal::file(int number, std::string_view part) const {
  return folder_ / fmt::format("{}.{}", number, part);
}

}  // namespace voxwarp
