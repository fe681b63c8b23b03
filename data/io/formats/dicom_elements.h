// GDCM, which ITK decodes pixels with, ends the process on some half-copied files and fills others
// with zeros. So each file's elements are walked here first (DICOM PS3.5, section 7).
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "voxwarp/extent.h"

namespace voxwarp {

/// The elements of a file up to its pixels, or of one item of a sequence. They refer to the file's
/// path and bytes, which must outlive them. What is cut short is an InputError.
class DicomElements {
 public:
  using Tag = std::uint32_t;
  static constexpr Tag kPixels = 0x7fe0'0010;

  DicomElements(const std::filesystem::path& path, std::string_view bytes);

  bool is_big_endian() const { return is_big_endian_; }
  bool has(Tag tag) const { return values_.contains(tag); }
  std::string_view bytes(Tag tag) const { return has(tag) ? values_.at(tag).bytes : ""; }
  /// As compressed pixels are.
  bool is_encapsulated(Tag tag) const { return has(tag) && values_.at(tag).has_no_length; }
  std::string_view text(Tag tag) const;
  Index binary_number(Tag tag) const { return number(bytes(tag).substr(0, 2)); }
  std::vector<double> text_numbers(Tag tag) const;
  /// Those of a sequence; none if it is absent.
  std::vector<DicomElements> items(Tag tag) const;

 private:
  struct Head {
    Tag tag = 0;
    std::string_view type;
    std::uint32_t length = 0;
  };
  struct Value {
    std::string_view bytes;
    /// Whether the elements inside it state their types.
    bool is_explicit = false;
    bool has_no_length = false;
  };

  DicomElements(const DicomElements& outer, std::string_view bytes)
      : path_(outer.path_), rest_(bytes), is_big_endian_(outer.is_big_endian_) {}

  std::string_view take(std::size_t count);
  std::uint32_t number(std::string_view digits) const;
  Head read_head(bool is_explicit);
  void read_element(const Head& head, bool is_explicit);
  void skip_sequence(bool is_explicit, int depth);

  const std::filesystem::path* path_;
  std::string_view rest_;
  bool is_big_endian_ = false;
  std::map<Tag, Value> values_;
};

}  // namespace voxwarp
