#include "data/io/formats/dicom_elements.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>

#include "core/error.h"
#include "data/io/input_file.h"

namespace voxwarp {
namespace {

using Tag = DicomElements::Tag;
constexpr Tag kTransferSyntax = 0x0002'0010;
constexpr Tag kItem = 0xfffe'e000;
constexpr Tag kItemEnd = 0xfffe'e00d;
constexpr Tag kSequenceEnd = 0xfffe'e0dd;

constexpr std::uint32_t kUndefinedLength = 0xffff'ffff;
constexpr std::string_view kImplicitSyntax = "1.2.840.10008.1.2";
constexpr std::string_view kBigEndianSyntax = "1.2.840.10008.1.2.2";
constexpr std::string_view kDeflatedSyntax = "1.2.840.10008.1.2.1.99";
constexpr std::array<std::string_view, 13> kTypesWithLongLength = {
    "OB", "OD", "OF", "OL", "OV", "OW", "SQ", "SV", "UC", "UN", "UR", "UT", "UV"};

}  // namespace

DicomElements::DicomElements(const std::filesystem::path& path, std::string_view bytes)
    : path_(&path), rest_(bytes) {
  constexpr std::size_t kPreambleBytes = 128;
  const auto starts_with_meta_group = [&] { return rest_.starts_with({"\x02\0", 2}); };
  if (rest_.size() >= kPreambleBytes && rest_.substr(kPreambleBytes).starts_with("DICM")) {
    take(kPreambleBytes + 4);
  } else if (!rest_.starts_with({"\x08\0", 2}) && !starts_with_meta_group()) {
    throw InputError("{} is cut short, or not a DICOM file\n  copy or export it again",
                     path.string());
  }
  while (starts_with_meta_group()) read_element(read_head(true), true);
  if (rest_.empty()) refuse_cut_short(path);

  const std::string_view syntax = text(kTransferSyntax);
  if (syntax == kDeflatedSyntax) {
    throw InputError("{} is deflated as a whole\n  unpack it with gdcmconv --raw", path.string());
  }
  is_big_endian_ = syntax == kBigEndianSyntax;
  const bool is_explicit = !syntax.empty() && syntax != kImplicitSyntax;
  while (!rest_.empty() && !has(kPixels)) read_element(read_head(is_explicit), is_explicit);
}

std::string_view DicomElements::text(Tag tag) const {
  return bytes(tag).substr(0, bytes(tag).find_last_not_of({" \0", 2}) + 1);
}

std::vector<double> DicomElements::text_numbers(Tag tag) const {
  std::string list(text(tag));
  std::ranges::replace(list, '\\', ' ');
  std::istringstream stream(list);
  return {std::istream_iterator<double>(stream), {}};
}

std::vector<DicomElements> DicomElements::items(Tag tag) const {
  std::vector<DicomElements> found;
  const bool is_explicit = has(tag) && values_.at(tag).is_explicit;
  for (DicomElements list(*this, bytes(tag)); !list.rest_.empty();) {
    const Head start = list.read_head(is_explicit);
    if (start.tag != kItem) break;
    const bool has_length = start.length != kUndefinedLength;
    DicomElements item(*this, has_length ? list.take(start.length) : list.rest_);
    while (!item.rest_.empty()) {
      const Head head = item.read_head(is_explicit);
      if (head.tag == kItemEnd) break;
      item.read_element(head, is_explicit);
    }
    if (!has_length) list.rest_ = item.rest_;
    found.push_back(std::move(item));
  }
  return found;
}

std::string_view DicomElements::take(std::size_t count) {
  if (count > rest_.size()) refuse_cut_short(*path_);
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint32_t DicomElements::number(std::string_view digits) const {
  std::uint32_t value = 0;
  for (std::size_t n = 0; n < digits.size(); ++n) {
    value =
        value << 8 | static_cast<std::uint8_t>(digits[is_big_endian_ ? n : digits.size() - 1 - n]);
  }
  return value;
}

DicomElements::Head DicomElements::read_head(bool is_explicit) {
  Head head{number(take(2)) << 16};
  head.tag |= number(take(2));
  if (is_explicit && head.tag < kItem) head.type = take(2);
  const bool is_long = std::ranges::count(kTypesWithLongLength, head.type) > 0;
  if (is_long) take(2);
  head.length = number(take(is_long || head.type.empty() ? 4 : 2));
  return head;
}

// What lies inside a value of unknown type is always implicit.
void DicomElements::read_element(const Head& head, bool is_explicit) {
  Value value{rest_, is_explicit && head.type != "UN", head.length == kUndefinedLength};
  value.has_no_length ? skip_sequence(value.is_explicit, 1) : void(take(head.length));
  value.bytes.remove_suffix(rest_.size());
  values_[head.tag] = value;
}

void DicomElements::skip_sequence(bool is_explicit, int depth) {
  constexpr int kDeepest = 64;
  if (depth > kDeepest) refuse_cut_short(*path_);
  for (Head head = read_head(is_explicit); head.tag != kSequenceEnd;
       head = read_head(is_explicit)) {
    if (head.length != kUndefinedLength) {
      take(head.length);
    } else if (head.tag != kItem) {
      skip_sequence(is_explicit && head.type != "UN", depth + 1);
    }
  }
}

}  // namespace voxwarp
