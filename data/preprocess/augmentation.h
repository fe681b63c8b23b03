#pragma once

#include <functional>
#include <vector>

#include "core/config/options.h"
#include "core/random.h"
#include "data/preprocess/distortion.h"

namespace voxwarp {

/// Which sample of a run a training pair is. Its augmentation depends on nothing else.
struct SampleKey {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t position = 0;
};

/// One entry of train.preprocess.data_augmentation.
struct AugmentationStep {
  /// Adds to the distortion of a scan on a grid of this extent.
  std::function<void(Distortion&, Extent, RandomStream&)> draw;
  /// Whether both scans of a pair get the same random numbers.
  bool shared = false;
};

using Augmentation = std::vector<AugmentationStep>;

/// Reads the key data_augmentation of the section train.preprocess; `affine` if it is absent.
Augmentation read_augmentation(const Options& preprocess);

enum class Side { moving, fixed };

Distortion draw_distortion(const Augmentation& augmentation, const SampleKey& sample, Side side,
                           Extent extent);

}  // namespace voxwarp
