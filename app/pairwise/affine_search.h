#pragma once

#include <vector>

#include "data/preprocess/preprocessing.h"
#include "data/scan.h"
#include "models/pairwise/criterion.h"

namespace voxwarp {

struct AffineOptions {
  /// Each is tried at the coarsest level, and the search goes on from the best.
  std::vector<data::Align> starts = {data::Align::centre, data::Align::header};
  /// At each level; zero gives the first start.
  int steps = 40;
  data::IntensityScaling intensity = data::IntensityScaling::usual_percentiles();
};

/// The translation from the fixed scan's world to the moving scan's that `start` stands for.
data::Affine starting_alignment(const data::Scan& moving, const data::Scan& fixed,
                                data::Align start);

/// The affine map from the fixed scan's world to the moving scan's that minimises the criterion's
/// image loss where the scans overlap. It reads their images and masks alone.
data::Affine find_affine(const data::Scan& moving, const data::Scan& fixed,
                         const Criterion& criterion, const AffineOptions& options, Device& device);

/// What `dataset.align: affine` means: the above with all its defaults.
data::Affine align_by_affine(const data::Scan& moving, const data::Scan& fixed, Device& device);

/// The same as a data::AffineFinder, for the threads that load a dataset.
data::Affine align_on_this_thread(const data::Scan& moving, const data::Scan& fixed,
                                  const data::Preprocessing& preprocessing);

}  // namespace voxwarp
