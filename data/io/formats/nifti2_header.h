#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace voxwarp {

/// The fields of a NIfTI-2 header that are read, named as in nifti_1_header. ITK's copy of
/// nifti_clib knows only version 1.
struct Nifti2Header {
  static constexpr int kBytes = 540;

  /// `bytes` are the kBytes at the start of the file.
  Nifti2Header(std::string_view bytes, std::endian order);

  std::int16_t datatype;
  std::int64_t dim[8];
  double pixdim[8];
  std::int64_t vox_offset;
  double scl_slope, scl_inter;
  std::int32_t qform_code, sform_code;
  double quatern_b, quatern_c, quatern_d;
  double qoffset_x, qoffset_y, qoffset_z;
  double srow_x[4], srow_y[4], srow_z[4];
  std::int32_t xyzt_units, intent_code;
};

}  // namespace voxwarp
