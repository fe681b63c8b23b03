#include "data/io/formats/text_header.h"

#include "core/config/spelling.h"
#include "core/error.h"
#include "data/io/csv_file.h"
#include "data/io/input_file.h"

namespace voxwarp::data {
namespace {

// Far more than the fields that matter here need.
constexpr Index kSearchedBytes = 1 << 20;

struct Fields {
  std::string encoding = "raw";
  std::string data_file;
};

// NRRD has "key: value" up to an empty line, and MetaImage "Key = value" up to ElementDataFile.
Fields find_fields(std::string_view text) {
  const bool is_nrrd = text.starts_with("NRRD");
  Fields fields;
  while (!text.empty()) {
    const std::string_view line = trimmed(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    if (is_nrrd && line.empty()) break;
    const std::size_t split = line.find(is_nrrd ? ':' : '=');
    if (split == std::string_view::npos || line.substr(split).starts_with(":=")) continue;
    const std::string key = to_lower_case(trimmed(line.substr(0, split)));
    const std::string value(trimmed(line.substr(split + 1)));
    if (key == "encoding") fields.encoding = to_lower_case(value);
    if (key == "compresseddata" && value.find_first_of("Tt1") == 0) fields.encoding = "gzip";
    if (key == "binarydata" && value.find_first_of("Ff0") == 0) fields.encoding = "text";
    if (key == "data file" || key == "datafile") fields.data_file = value;
    if (key == "elementdatafile") {
      if (to_lower_case(value) != "local") fields.data_file = value;
      break;
    }
  }
  return fields;
}

}  // namespace

std::optional<Index> most_value_bytes(const std::filesystem::path& header_path) {
  const Fields fields = find_fields(InputFile(header_path).read_up_to(kSearchedBytes));
  if (fields.encoding == "bz2" || fields.encoding == "bzip2") {
    throw InputError(
        "{} is compressed with bzip2, which ITK does not read\n"
        "  save it with gzip, as by: unu save -f nrrd -e gzip",
        header_path.string());
  }
  if (fields.data_file.starts_with("LIST") || fields.data_file.find('%') != std::string::npos) {
    return {};
  }
  std::filesystem::path data_path = header_path;
  if (!fields.data_file.empty()) data_path = header_path.parent_path() / fields.data_file;
  check_readable(data_path);
  const auto size = static_cast<Index>(std::filesystem::file_size(data_path));
  return fields.encoding == "raw" ? size : size * kBestCompression;
}

}  // namespace voxwarp::data
