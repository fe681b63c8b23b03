#pragma once

#include <vector>

#include "data/preprocess/preprocessing.h"
#include "data/scan.h"
#include "models/pairwise/criterion.h"

namespace voxwarp {

struct AffineOptions {
  /// Each is tried at the coarsest level, and the search goes on from the best.
  std::vector<Align> starts = {Align::centre, Align::header};
  /// At each level; zero gives the first start.
  int steps = 40;
  IntensityScaling intensity = IntensityScaling::usual_percentiles();
};

/// The translation from the fixed scan's world to the moving scan's that `start` stands for.
Affine starting_alignment(const Scan& moving, const Scan& fixed, Align start);

/// The affine map from the fixed scan's world to the moving scan's that minimises the criterion's
/// image loss where the scans overlap. It reads their images and masks alone.
Affine find_affine(const Scan& moving, const Scan& fixed, const Criterion& criterion,
                   const AffineOptions& options, Device& device);

/// What `dataset.align: affine` means: the above with all its defaults.
Affine align_by_affine(const Scan& moving, const Scan& fixed, Device& device);

/// The same as a AffineFinder, for the threads that load a dataset.
Affine align_on_this_thread(const Scan& moving, const Scan& fixed,
                            const Preprocessing& preprocessing);

}  // namespace voxwarp
