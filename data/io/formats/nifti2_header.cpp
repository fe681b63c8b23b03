#include "data/io/formats/nifti2_header.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/error.h"

namespace voxwarp {

Nifti2Header::Nifti2Header(std::string_view bytes, std::endian order) {
  expect(bytes.size() == kBytes, "Nifti2Header: {} bytes", bytes.size());
  const auto read_one = [&]<class Field>(std::size_t& offset, Field& field) {
    char* first = static_cast<char*>(std::memcpy(&field, &bytes[offset], sizeof field));
    constexpr std::size_t kNumberBytes = sizeof(std::remove_extent_t<Field>);
    for (std::size_t n = 0; order != std::endian::native && n < sizeof field; n += kNumberBytes) {
      std::reverse(first + n, first + n + kNumberBytes);
    }
    offset += sizeof field;
  };
  const auto read_from = [&](std::size_t offset, auto&... fields) {
    (read_one(offset, fields), ...);
  };
  read_from(12, datatype);
  read_from(16, dim);
  read_from(104, pixdim, vox_offset, scl_slope, scl_inter);
  read_from(344, qform_code, sform_code, quatern_b, quatern_c, quatern_d, qoffset_x, qoffset_y,
            qoffset_z, srow_x, srow_y, srow_z);
  read_from(500, xyzt_units, intent_code);
}

}  // namespace voxwarp
