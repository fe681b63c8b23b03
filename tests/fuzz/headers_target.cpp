// The parsers that are voxwarp's own. ITK's are left out.
#include "data/io/formats/formats.h"
#include "tests/fuzz/target.h"
#include "tests/support/files.h"

namespace voxwarp::fuzz {

using namespace std::string_literals;

std::vector<std::string> seeds(const std::filesystem::path& folder) {
  std::string mgh(288, '\0');
  mgh[3] = mgh[7] = mgh[11] = mgh[15] = mgh[19] = 1;
  std::string dicom = std::string(128, '\0') + "DICM\2\0\x10\0UI\x14\0"s +
                      "1.2.840.10008.1.2.1\0"s +
                      "\x08\0\x40\x11SQ\0\0\xff\xff\xff\xff\xfe\xff\xdd\xe0\0\0\0\0"s +
                      "\x20\0\x32\0DS\6\0"s + R"(1\2\3 )";
  for (const std::string& element : {"\x10\0"s, "\x11\0"s, "\0\1"s, "\1\1"s}) {
    dicom += "\x28\0"s + element + "US\2\0\x08\0"s;
  }
  // The functional groups of one frame, with its position.
  dicom += "\0\x52\x30\x92SQ\0\0\x32\0\0\0\xfe\xff\0\xe0\x2a\0\0\0"s +
           "\x20\0\x13\x91SQ\0\0\x1e\0\0\0\xfe\xff\0\xe0\xff\xff\xff\xff"s + "\x20\0\x32\0DS\6\0"s +
           R"(4\5\6 )" + "\xfe\xff\x0d\xe0\0\0\0\0"s;
  dicom += "\xe0\x7f\x10\0OW\0\0\x40\0\0\0"s + std::string(64, 'x');

  std::vector<std::string> files = {mgh, dicom, "CDF\1" + std::string(64, '\0')};
  for (const char* name : {"a.nii", "a.nii.gz", "a.nrrd", "a.mha"}) {
    for (const int channels : {1, 3}) {
      write_volume(folder / name, Image::filled({{3, 2, 1}, {}}, 2, channels),
                   channels == 1 ? VolumeKind::label : VolumeKind::vectors);
      files.push_back(test::read_file(folder / name));
    }
  }
  return files;
}

void parse(const std::filesystem::path& file) {
  accept_refusal([&] { read_label(file); });
  accept_refusal([&] { read_mgh(file, nullptr); });
  accept_refusal([&] { read_dicom_header(file); });
  accept_refusal([&] { minc_version(file); });
  read_text_header(file);
}

}  // namespace voxwarp::fuzz
