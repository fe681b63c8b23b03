#include "models/detail_net.h"

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"

namespace voxwarp {
namespace {

ConvSpec spatial(int inputs, int outputs, int stride = 1) {
  return {.inputs = inputs,
          .outputs = outputs,
          .options = {stride, Padding::centred},
          .has_bias = true};
}

ConvSpec pointwise(int inputs, int outputs) {
  return {.inputs = inputs, .outputs = outputs, .window = 1, .init = WeightInit::fan_in};
}

}  // namespace

DetailNet::DetailNet(const Scope& scope, const std::vector<int>& channels, int image_channels,
                     int context_channels)
    : correction_(scope / "correction", {.inputs = channels[0],
                                         .outputs = context_channels,
                                         .window = 1,
                                         .options = {.in_float32 = true},
                                         .init = WeightInit::zero}) {
  for (int level = 0; level < std::ssize(channels); ++level) {
    const int width = channels[level];
    const Scope encode = scope / "encode" / level;
    encode_.push_back({Conv(encode / "down", level == 0 ? spatial(image_channels, width)
                                                        : spatial(channels[level - 1], width, 2)),
                       Conv(encode / "context", pointwise(context_channels, width)),
                       Conv(encode / "refine", spatial(width, width))});
    if (level + 1 == std::ssize(channels)) break;
    const Scope decode = scope / "decode" / level;
    decode_.push_back({Conv(decode / "project", pointwise(channels[level + 1], width)),
                       Conv(decode / "fuse", spatial(width, width))});
  }
}

Tensor DetailNet::features(const Tensor& patch, const Tensor& context) const {
  // Scaled intensities vary by about a quarter, and the context by about one.
  Tensor x = scale(patch, 4);
  std::vector<Tensor> skips;
  for (const auto& [down, from_context, refine] : encode_) {
    x = down(x, kLeaky);
    x = refine(add(x, resize(from_context(context), x.extent())), kLeaky);
    skips.push_back(x);
  }
  for (std::size_t level = decode_.size(); level-- > 0;) {
    const auto& [project, fuse] = decode_[level];
    x = fuse(add(skips[level], resize(project(x), skips[level].extent())), kLeaky);
  }
  return x;
}

}  // namespace voxwarp
