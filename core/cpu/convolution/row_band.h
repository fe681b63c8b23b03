#pragma once

#include "core/cpu/simd.h"

namespace voxwarp::cpu {

/// A convolution along one row of voxels as a matrix product that gathers nothing. Enough target
/// voxels to fill a vector form a group, and the source floats that they depend on are adjacent:
///   target[group][column] = sum over d of source[group * step floats + d] * band[d][column]
/// The band holds each weight once for each voxel of a group, so thin layers fill their lanes.
class RowBand {
 public:
  struct Spec {
    int source_channels;
    int target_channels;
    int window;
    int stride = 1;
    int pad = 0;
    /// Tap t joins target x to source stride * x + t - pad or, transposed, the other way round.
    bool transposed = false;
  };

  explicit RowBand(const Spec& spec);

  /// Target voxels in a group.
  int group() const { return group_; }
  /// Source voxels from one group to the next.
  int step() const { return step_; }
  /// The source voxels that group 0 depends on: `span` of them from `first`, which may be negative.
  int first() const { return first_; }
  int span() const { return span_; }

  int depth() const { return span_ * spec_.source_channels; }
  int columns() const { return group_ * spec_.target_channels; }
  /// With the padding.
  int width() const { return padded_width(columns()); }
  int floats() const { return depth() * width(); }

  /// Makes the band from a row of taps, laid out as FilterMatrices with a row per source channel.
  void spread(const float* taps, float* band) const;
  /// The transpose of `spread`: each weight is the sum of its places in the band.
  void fold(const float* band, float* taps) const;

 private:
  /// Calls visit(offset in the taps, offset in the band) for each run of target channels.
  template <class Visit>
  void for_each_run(const Visit& visit) const;

  Spec spec_;
  int group_;
  int step_;
  int first_;
  int span_;
};

}  // namespace voxwarp::cpu
