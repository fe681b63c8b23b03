#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "data/dataset/dataset_options.h"
#include "data/dataset/split.h"
#include "data/preprocess/augmentation.h"

namespace voxwarp {

struct Dataset {
  /// With the defaults that come from the data filled in, which is enough for a new pair.
  Preprocessing preprocessing;
  std::array<std::optional<Split>, 3> splits;

  /// Empty if it was not asked for, or the config has no such split.
  const std::optional<Split>& split(SplitName name) const { return splits[static_cast<int>(name)]; }
};

/// The map from the fixed scan's world to the moving scan's, in LPS millimetres.
using AffineFinder =
    std::function<Affine(const Scan& moving, const Scan& fixed, const Preprocessing&)>;

struct OpeningOptions {
  /// The first of them that exists gives the defaults that the config leaves open.
  std::vector<SplitName> splits = {SplitName::train, SplitName::valid};
  Augmentation augmentation;
  /// For reading every file once.
  int threads = 1;
  /// For `align: affine`. It is called from the loading threads, and each pair's result is kept.
  AffineFinder find_affine;
  /// How many share the machine's memory, each with a cache of its own.
  int processes = 1;
};

/// Finds the files of the splits and reads each once, so that bad input is an InputError now.
Dataset open_dataset(DatasetOptions options, const OpeningOptions& opening);

struct Survey;

/// The second half of open_dataset, for a survey that found no problems.
Dataset to_dataset(Survey survey, const OpeningOptions& opening);

}  // namespace voxwarp
