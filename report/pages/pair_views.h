#pragma once

#include "data/picture.h"
#include "data/scan.h"
#include "engine/optimisation/pipeline.h"
#include "report/pages/scene.h"

namespace voxwarp {

/// Pictures and HDF5 datasets do not say which way the patient lies.
inline bool has_geometry(const ScanFiles& scan) {
  return scan.image.h5_dataset.empty() && !is_picture(scan.image.path);
}

struct ViewOptions {
  bool has_sides = true;
  /// To show in place of the pair's own grey images.
  const Image* fixed_colours = nullptr;
  const Image* moving_colours = nullptr;
};

/// All that applies to this registration, on the fixed scan's grid. It refers to its arguments.
Scene scene_of(const Pair& pair, const Registration& registration, const ViewOptions& options = {});

/// A slice in each direction, as the fixed scan has it, and the moving scan before and after.
Picture pair_picture(const Pair& pair, const Registration& registration);

}  // namespace voxwarp
