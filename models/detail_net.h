#pragma once

#include <vector>

#include "models/layers/layers.h"

namespace voxwarp {

/// A small U-Net for patches at a scan's own resolution. It corrects what a coarser network made of
/// the same block, which also tells it where the patch lies and what is around it. It normalises
/// nothing, so a patch gives the same result as that part of a whole scan, its rim aside.
class DetailNet {
 public:
  /// `channels` are for each level, from the finest.
  DetailNet(const Scope& scope, const std::vector<int>& channels, int image_channels,
            int context_channels);

  /// On the grid of `patch`. `context` covers the same space, on any grid, and has the same type.
  Tensor features(const Tensor& patch, const Tensor& context) const;

  /// From features to what is added to the context, in float32. It starts at zero.
  Tensor correction(const Tensor& features) const { return correction_(features); }

 private:
  struct EncoderLevel {
    Conv down;
    Conv context;
    Conv refine;
  };
  struct DecoderLevel {
    Conv project;
    Conv fuse;
  };

  std::vector<EncoderLevel> encode_;
  std::vector<DecoderLevel> decode_;
  Conv correction_;
};

}  // namespace voxwarp
