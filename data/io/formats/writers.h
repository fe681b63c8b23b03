#pragma once

#include "data/io/formats/voxels.h"
#include "data/io/volume_names.h"

namespace voxwarp {

struct Storage {
  NumberType type = NumberType::f32;
  bool is_vector = false;
};

/// NIfTI-1, with the sform and the qform in agreement. A sheared grid gets the sform alone.
/// ITK's writer compresses on one thread, and drops the shear.
Blocks nifti_bytes(const Image& volume, const Storage& storage);

/// NRRD with gzip, or MetaImage without.
void write_with_itk(AtomicFile& file, const Image& volume, NumberType type, Format format);

}  // namespace voxwarp
