// What the frames of a series are compared with. The first frame will not do: it may precede a
// tracer, or have another contrast than the rest.
#pragma once

#include "engine/optimisation/pipeline.h"

namespace voxwarp {

struct PlacedFrame {
  /// From the reference's points to the frame's.
  Transform transform;
  /// What the linear stages gave.
  Affine linear;
  Scores scores;
};

/// Its scores "before" are for where it lies, whatever the start.
PlacedFrame place_frame(const Pair& pair, const Pipeline& pipeline, Device& device,
                        const Affine& start = {});

/// `scan`, with the mean of the series' most typical frames for its image, once they are laid on
/// the most typical one.
Scan series_reference(const Image& series, Scan scan, const Pipeline& pipeline, Device& device);

}  // namespace voxwarp
