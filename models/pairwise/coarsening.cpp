#include "models/pairwise/coarsening.h"

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"

namespace voxwarp {
namespace {

ScanBatch halved(const ScanBatch& scan) {
  constexpr int kSmallestSide = 8;
  Extent extent = scan.image.extent().halved();
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] < kSmallestSide) extent[axis] = scan.image.extent()[axis];
  }
  return {.image = resize(scan.image, extent),
          .mask = scan.mask ? indicator(resize(scan.mask, extent), 0.5F, 2) : Tensor()};
}

}  // namespace

PairBatch coarsened(PairBatch pair, int times) {
  for (int n = 0; n < times; ++n) pair = {halved(pair.moving), halved(pair.fixed)};
  return pair;
}

}  // namespace voxwarp
