// ITK's writers are not used: they compress on one thread, need a second copy of the values, do not
// all notice a failed write, and call every stack in NRRD a vector image.
#pragma once

#include "data/io/formats/voxels.h"

namespace voxwarp {

struct Storage {
  NumberType type = NumberType::f32;
  bool is_vector = false;
};

/// NIfTI-1, with the sform and the qform in agreement. A sheared grid gets the sform alone.
Blocks nifti_bytes(const Image& volume, const Storage& storage);

void write_nrrd(AtomicFile& file, const Image& volume, const Storage& storage);
void write_metaimage(AtomicFile& file, const Image& volume, const Storage& storage);

}  // namespace voxwarp
