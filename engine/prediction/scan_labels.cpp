#include "engine/prediction/scan_labels.h"

#include <algorithm>

#include "core/kernel.h"
#include "core/ops/arithmetic.h"
#include "data/geometry/grid.h"
#include "data/preprocess/patch.h"

namespace voxwarp {
namespace {

constexpr Index kVoxelsAtOnce = 1 << 21;
/// Of its own voxels. Further than this from a slab's edge, the DetailNet hardly notices the edge.
constexpr int kRim = 6;

/// Voxels of the network's grid, from `first` to before `end`.
struct Block {
  Extent first;
  Extent end{0, 0, 0};

  Extent extent() const { return {end.i - first.i, end.j - first.j, end.k - first.k}; }

  Block with_rim(Extent zoom, Extent grid) const {
    Block wider;
    for (int axis = 0; axis < 3; ++axis) {
      const int rim = (kRim + zoom[axis] - 1) / zoom[axis];
      wider.first[axis] = std::max(first[axis] - rim, 0);
      wider.end[axis] = std::min(end[axis] + rim, grid[axis]);
    }
    return wider;
  }
};

/// Nothing if all are background.
std::optional<Block> block_of_labels(const Tensor& classes) {
  const std::vector<float> values = classes.to_host();
  Block block{classes.extent()};
  for (Index n = 0; n < classes.elements(); ++n) {
    if (values[n] == 0) continue;
    const Site at = Site::of(classes.shape(), n);
    for (int axis = 0; axis < 3; ++axis) {
      block.first[axis] = std::min(block.first[axis], at.along(axis));
      block.end[axis] = std::max(block.end[axis], at.along(axis) + 1);
    }
  }
  return block.end.i > 0 ? std::optional(block) : std::nullopt;
}

}  // namespace

Image detailed_classes(const Segmenter& segmenter, const Tensor& context, const ScanPlan& plan,
                       DType activations) {
  Device& device = context.device();
  const Extent grid = plan.placement.extent;
  const Extent zoom = segmenter.options().detail.value().zoom;
  Image classes = Image::filled(resized(plan.placement, PatchShape{grid, zoom}.extent()));
  const std::optional<Block> labelled = block_of_labels(segmenter.classes(context, grid));
  if (!labelled) return classes;

  const Block whole = labelled->with_rim(zoom, grid);
  const int depth = whole.extent().k;
  const auto slabs = static_cast<int>(std::min<Index>(
      1 + PatchShape{whole.extent(), zoom}.extent().voxels() / kVoxelsAtOnce, depth));
  for (int slab = 0; slab < slabs; ++slab) {
    Block kept = whole;
    kept.first.k = whole.first.k + depth * slab / slabs;
    kept.end.k = whole.first.k + depth * (slab + 1) / slabs;
    Block seen = whole;
    seen.first.k = std::max(kept.with_rim(zoom, grid).first.k, whole.first.k);
    seen.end.k = std::min(kept.with_rim(zoom, grid).end.k, whole.end.k);

    const PatchShape shape{seen.extent(), zoom};
    const Extent extent = shape.extent();
    const Tensor patch = Tensor::uninitialised(device, {1, extent, plan.scan->image.channels});
    carry_out(*plan_patch(plan, shape, Vec3::of(seen.first)).plan, {patch.data()}, &device);
    const std::vector corner{static_cast<float>(seen.first.i), static_cast<float>(seen.first.j),
                             static_cast<float>(seen.first.k)};
    const std::vector<float> found =
        segmenter
            .classes(context, cast(patch, activations),
                     Tensor::from_host(device, Shape::per_sample(1, 3), corner))
            .to_host();
    for (int k = kept.first.k * zoom.k; k < kept.end.k * zoom.k; ++k) {
      for (int j = 0; j < extent.j; ++j) {
        std::copy_n(&found[extent.offset(0, j, k - seen.first.k * zoom.k)], extent.i,
                    &classes.at(seen.first.i * zoom.i, seen.first.j * zoom.j + j, k));
      }
    }
  }
  return classes;
}

}  // namespace voxwarp
