// GDCM, which ITK decodes pixels with, ends the process on some half-copied files and fills others
// with zeros. So each file's elements are walked here first (DICOM PS3.5, section 7).
#include <algorithm>
#include <map>
#include <sstream>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/voxels.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

enum Tag : std::uint32_t {
  kStorageClass = 0x0002'0002,
  kTransferSyntax = 0x0002'0010,
  kImageType = 0x0008'0008,
  kSeries = 0x0020'000e,
  kPosition = 0x0020'0032,
  kOrientation = 0x0020'0037,
  kSamplesPerPixel = 0x0028'0002,
  kPhotometry = 0x0028'0004,
  kFrames = 0x0028'0008,
  kRows = 0x0028'0010,
  kColumns = 0x0028'0011,
  kBitsAllocated = 0x0028'0100,
  kBitsStored = 0x0028'0101,
  kPixels = 0x7fe0'0010,
  kItem = 0xfffe'e000,
  kSequenceEnd = 0xfffe'e0dd,
};

constexpr std::uint32_t kUndefinedLength = 0xffff'ffff;
constexpr std::string_view kImplicitSyntax = "1.2.840.10008.1.2";
constexpr std::string_view kBigEndianSyntax = "1.2.840.10008.1.2.2";
constexpr std::string_view kDeflatedSyntax = "1.2.840.10008.1.2.1.99";
// CT, MR and PET.
constexpr std::array<std::string_view, 3> kSliceClasses = {
    "1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.4", "1.2.840.10008.5.1.4.1.1.128"};
constexpr std::array<std::string_view, 13> kTypesWithLongLength = {
    "OB", "OD", "OF", "OL", "OV", "OW", "SQ", "SV", "UC", "UN", "UR", "UT", "UV"};

// The elements of a file that are in no sequence, up to its pixels.
class Elements {
 public:
  explicit Elements(const fs::path& path) : path_(path) {
    InputFile file(path);
    bytes_ = file.read_up_to(static_cast<Index>(fs::file_size(path)));
    rest_ = bytes_;
    constexpr std::size_t kPreambleBytes = 128;
    if (rest_.size() >= kPreambleBytes && rest_.substr(kPreambleBytes).starts_with("DICM")) {
      take(kPreambleBytes + 4);
    } else if (!rest_.starts_with({"\x08\0", 2}) && !starts_with_meta_group()) {
      throw InputError("{} is cut short, or not a DICOM file\n  copy or export it again",
                       path.string());
    }
    while (starts_with_meta_group()) read_element(/*is_explicit=*/true);
    if (rest_.empty()) refuse_cut_short(path);

    const std::string_view syntax = text(kTransferSyntax);
    if (syntax == kDeflatedSyntax) {
      throw InputError("{} is deflated as a whole\n  unpack it with gdcmconv --raw", path.string());
    }
    is_big_endian_ = syntax == kBigEndianSyntax;
    const bool is_explicit = !syntax.empty() && syntax != kImplicitSyntax;
    while (!rest_.empty() && !has(kPixels)) read_element(is_explicit);
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;

  bool has(Tag tag) const { return values_.contains(tag); }
  /// Empty also for a value of undefined length, as compressed pixels are.
  std::string_view bytes(Tag tag) const { return has(tag) ? values_.at(tag) : std::string_view(); }
  std::string_view text(Tag tag) const {
    return bytes(tag).substr(0, bytes(tag).find_last_not_of({" \0", 2}) + 1);
  }
  Index binary_number(Tag tag) const { return number(bytes(tag).substr(0, 2)); }
  std::vector<double> text_numbers(Tag tag) const {
    std::string list(text(tag));
    std::ranges::replace(list, '\\', ' ');
    std::istringstream stream(list);
    return {std::istream_iterator<double>(stream), {}};
  }

 private:
  struct Head {
    std::uint32_t tag = 0;
    std::string_view type;
    std::uint32_t length = 0;
  };

  bool starts_with_meta_group() const { return rest_.starts_with({"\x02\0", 2}); }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) refuse_cut_short(path_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint32_t number(std::string_view digits) const {
    std::uint32_t value = 0;
    for (std::size_t n = 0; n < digits.size(); ++n) {
      value = value << 8 |
              static_cast<std::uint8_t>(digits[is_big_endian_ ? n : digits.size() - 1 - n]);
    }
    return value;
  }

  Head read_head(bool is_explicit) {
    Head head{number(take(2)) << 16};
    head.tag |= number(take(2));
    if (is_explicit && head.tag < kItem) head.type = take(2);
    const bool is_long = std::ranges::count(kTypesWithLongLength, head.type) > 0;
    if (is_long) take(2);
    head.length = number(take(is_long || head.type.empty() ? 4 : 2));
    return head;
  }

  void read_element(bool is_explicit) {
    const Head head = read_head(is_explicit);
    if (head.length == kUndefinedLength) skip_sequence(is_explicit && head.type != "UN", 1);
    values_[head.tag] = take(head.length == kUndefinedLength ? 0 : head.length);
  }

  // What lies inside a value of unknown type is always implicit.
  void skip_sequence(bool is_explicit, int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest) refuse_cut_short(path_);
    for (Head head = read_head(is_explicit); head.tag != kSequenceEnd;
         head = read_head(is_explicit)) {
      if (head.length != kUndefinedLength) {
        take(head.length);
      } else if (head.tag != kItem) {
        skip_sequence(is_explicit && head.type != "UN", depth + 1);
      }
    }
  }

  fs::path path_;
  std::string bytes_;
  std::string_view rest_;
  bool is_big_endian_ = false;
  std::map<std::uint32_t, std::string_view> values_;
};

void check_pixels(const Elements& elements, const DicomHeader& header) {
  const std::string name = header.path.string();
  if (elements.binary_number(kSamplesPerPixel) > 1 ||
      elements.text(kPhotometry).starts_with("PALETTE")) {
    refuse_colour(header.path);
  }
  if (elements.text(kImageType).find("MOSAIC") != std::string_view::npos) {
    throw InputError("{} is a Siemens mosaic of slices\n  convert the series with dcm2niix", name);
  }
  const Index bits = elements.binary_number(kBitsAllocated);
  const Index used_bits = elements.binary_number(kBitsStored);
  if ((bits != 8 && bits != 16 && bits != 32) || used_bits < 1 || used_bits > bits) {
    throw InputError("{} has pixels of {} bits, stored in {}\n  export it with 8, 16 or 32", name,
                     used_bits, bits);
  }
  const Image size = volume_of_sizes(
      name, {elements.binary_number(kColumns), elements.binary_number(kRows), header.frames});
  const Index bytes = std::ssize(elements.bytes(kPixels));
  if (bytes > 0 && bytes < value_count(size) * bits / 8) refuse_cut_short(header.path);
}

}  // namespace

std::optional<DicomHeader> read_dicom_header(const fs::path& path) {
  const Elements elements(path);
  if (!elements.has(kPixels)) {
    if (std::ranges::count(kSliceClasses, elements.text(kStorageClass)) > 0) refuse_cut_short(path);
    return {};
  }
  DicomHeader header{path, std::string(elements.text(kSeries))};
  const std::vector<double> frames = elements.text_numbers(kFrames);
  if (!frames.empty()) header.frames = std::lround(std::clamp(frames[0], 1.0, 1e9));
  const std::vector<double> position = elements.text_numbers(kPosition);
  if (position.size() == 3) header.position_lps = Vec3{position[0], position[1], position[2]};
  header.directions = elements.text_numbers(kOrientation);
  check_pixels(elements, header);
  return header;
}

}  // namespace voxwarp
