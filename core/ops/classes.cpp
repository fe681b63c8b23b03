#include "core/ops/classes.h"

#include <algorithm>

#include "core/launch.h"
#include "core/ops/activation.h"
#include "core/ops/classes_kernel.h"
#include "core/ops/convolution.h"
#include "core/profile.h"

namespace voxwarp {

Tensor likeliest_class(const Tensor& scores) {
  const OpScope op("classes");
  Tensor out = scores.like(scores.shape().with_channels(1));
  launch(out.device(), out.shape(),
         kernels::LikeliestClass{scores.data(), scores.channels(), out.data()});
  return out;
}

Tensor likeliest_class(const LinearScores& scores, Extent extent) {
  // The start of each run keeps the alignment that a convolution's plan was made for.
  constexpr Index kVoxelsAtOnce = 1 << 13;
  const Shape from = scores.features.shape();
  Tensor winners = scores.features.like(from.with_channels(1));
  for (Index first = 0; first < winners.elements(); first += kVoxelsAtOnce) {
    const Shape run{
        1, {static_cast<int>(std::min(kVoxelsAtOnce, winners.elements() - first)), 1, 1}, 1};
    const Tensor features =
        scores.features.view(first * from.channels, run.with_channels(from.channels));
    winners.view(first, run)
        .copy_from(likeliest_class(add_bias(convolve(features, scores.weights), scores.bias)));
  }
  if (extent == from.extent) return winners;
  const OpScope op("classes");
  Tensor out = winners.like({from.batch, extent, 1});
  launch(
      out.device(), out.shape(),
      kernels::LikeliestClassBetween{scores.features.data(), scores.weights.data(),
                                     scores.bias.data(), winners.data(), from, extent, out.data()});
  return out;
}

}  // namespace voxwarp
