#include "models/pair_batch.h"

#include "core/ops/rearrange.h"

namespace voxwarp {
namespace {

ScanBatch join(const ScanBatch& first, const ScanBatch& second) {
  ScanBatch joined;
  for (const auto part : kScanBatchParts) {
    if (first.*part) joined.*part = join_samples(first.*part, second.*part);
  }
  return joined;
}

}  // namespace

PairBatch mirrored(const PairBatch& batch) {
  return {join(batch.moving, batch.fixed), join(batch.fixed, batch.moving), true};
}

}  // namespace voxwarp
