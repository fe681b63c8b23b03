#include "core/ops/block_correlation.h"

#include "core/launch.h"
#include "core/ops/arithmetic.h"
#include "core/ops/block_correlation_kernel.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/rearrange.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

/// For each channel.
Tensor faint_variance(const KnownImage& of) {
  const Tensor zeros = Tensor::zeros(of.mask.device(), of.mask.shape());
  Tensor all;
  for (int c = 0; c < of.image.channels(); ++c) {
    const Tensor own = mean_squared_difference(slice_channels(of.image, c, 1), zeros, of.mask);
    all = all ? join_channels(all, own) : own;
  }
  return scale(all, 0.04F);
}

}  // namespace

Tensor correlate_blocks(const KnownImage& a, const KnownImage& b, int side, int distance) {
  const OpScope op("correlating blocks");
  const Extent extent = a.image.extent();
  expect_shape("correlate_blocks: b", b.image, {1, extent, a.image.channels()}, a.image);
  for (const Tensor& mask : {a.mask, b.mask})
    expect_shape("correlate_blocks: a mask", mask, {1, extent, 1}, a.image);
  const Extent blocks{divided_up(extent.i, side), divided_up(extent.j, side),
                      divided_up(extent.k, side)};
  const Tensor a_faint = faint_variance(a);
  const Tensor b_faint = faint_variance(b);
  Tensor out = a.image.like({1, blocks, 2 * kPlacings});
  launch(out.device(), {1, blocks, kPlacings},
         kernels::CorrelateBlocks{a.image.data(), a.mask.data(), b.image.data(), b.mask.data(),
                                  extent, a.image.channels(), side, distance, a_faint.data(),
                                  b_faint.data(), out.data()});
  return out;
}

}  // namespace voxwarp
