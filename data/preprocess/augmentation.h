#pragma once

#include <functional>
#include <vector>

#include "core/config/options.h"
#include "core/random.h"

namespace voxwarp::data {

struct Distortion;

/// Draws one entry of train.preprocess.data_augmentation for one scan.
using AugmentationStep = std::function<void(Distortion&, RandomStream&)>;
using Augmentation = std::vector<AugmentationStep>;

/// Reads the key data_augmentation of the section train.preprocess; `affine` if it is absent.
Augmentation read_augmentation(const Options& preprocess);

}  // namespace voxwarp::data
