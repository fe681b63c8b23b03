#pragma once

#include <string>

#include "data/picture.h"
#include "data/scan.h"
#include "engine/optimisation/pipeline.h"

namespace voxwarp {

/// HDF5 datasets have none.
inline bool has_geometry(const ScanFiles& scan) { return scan.image.h5_dataset.empty(); }

struct ViewOptions {
  /// Smaller pictures, which keep a report of hundreds of pairs small enough to open.
  bool is_one_of_many = false;
  /// False for scans with no geometry, whose sides cannot be named.
  bool knows_anatomy = true;
};

/// An axial, a coronal and a sagittal slice of the fixed image's grid, in the form that viewer.js
/// describes and draws. Each passes through the most labelled voxels, or else through the middle.
std::string pair_views_json(const Pair& pair, const Registration& registration,
                            const ViewOptions& options);

/// Those slices in rows, each as the fixed scan has it, and the moving scan before and after.
Picture pair_picture(const Pair& pair, const Registration& registration);

}  // namespace voxwarp
