// Between the data layer's volumes and a device's tensors.
#pragma once

#include <span>

#include "data/preprocess/placement.h"
#include "models/pair_batch.h"

namespace voxwarp {

/// What a batch holds besides its images. Scans that lack a part get a neutral one, so that every
/// batch of a run, on every replica, takes the same path through the model and the losses.
struct BatchParts {
  bool labels = false;
  bool masks = false;
  bool points = false;
  /// A batch also has it if any of its scans does.
  bool seen = false;
};

/// `pairs` must not be empty. The device carries out any plans. It does not wait.
PairBatch upload_pairs(Device& device, std::span<const PlacedPair> pairs, BatchParts parts);

/// Only their points, into `batch`.
void upload_points(Device& device, std::span<const PlacedPair> pairs, PairBatch& batch);

/// One sample of a float32 tensor, whose extent must be that of `grid`. Waits for the device.
Image download_volume(const Tensor& tensor, int sample, const Grid& grid);

}  // namespace voxwarp
