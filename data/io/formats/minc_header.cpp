#include <algorithm>
#include <array>
#include <cstdint>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/input_file.h"

namespace voxwarp {
namespace {

// The classic netCDF header: lists of dimensions, attributes and variables, in big-endian words.
// netCDF's own library cannot do this check. It crashes on some damaged counts, it reads a short
// file as zeros, and from memory it refuses a whole file whose values are only a few kilobytes.
class NetcdfHeader {
 public:
  explicit NetcdfHeader(InputFile& file) : file_(file) {}

  /// The byte at which the last variable ends, give or take its padding.
  Index end_of_values(bool has_long_offsets) {
    skip(kWord);
    for (Index dimensions = list_length(); dimensions > 0; --dimensions) {
      skip(word());
      skip(kWord);
    }
    skip_attributes();
    Index end = 0;
    for (Index variables = list_length(); variables > 0; --variables) {
      skip(word());
      skip(kWord * word());
      skip_attributes();
      skip(kWord);
      const Index size = word();
      const Index high_offset = has_long_offsets ? std::min<Index>(word(), 1 << 30) << 32 : 0;
      end = std::max(end, high_offset + word() + size - (kWord - 1));
    }
    return end;
  }

 private:
  static constexpr Index kWord = 4;

  Index word() {
    std::array<char, kWord> bytes{};
    file_.read(bytes);
    Index value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  void skip(Index bytes) {
    if (bytes > file_.most_bytes() - file_.position()) refuse_cut_short(file_.path());
    file_.read_up_to((bytes + kWord - 1) / kWord * kWord);
  }

  Index list_length() {
    skip(kWord);
    return word();
  }

  void skip_attributes() {
    // By the code of the type, from byte to double.
    constexpr std::array<Index, 7> kBytes = {0, 1, 1, 2, 4, 4, 8};
    for (Index attributes = list_length(); attributes > 0; --attributes) {
      skip(word());
      const Index type = std::min<Index>(word(), kBytes.size() - 1);
      skip(kBytes[type] * word());
    }
  }

  InputFile& file_;
};

}  // namespace

int minc_version(const std::filesystem::path& path) {
  InputFile file(path);
  const std::string magic = file.read_up_to(4);
  if (magic == "\x89HDF") return 2;
  if (magic != "CDF\1" && magic != "CDF\2") {
    throw InputError("{} is not a MINC file, whatever its name says\n  copy or export it again",
                     path.string());
  }
  if (NetcdfHeader(file).end_of_values(magic.back() == 2) > file.most_bytes())
    refuse_cut_short(path);
  return 1;
}

}  // namespace voxwarp
