#include "models/backbones/encoder.h"

#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"

namespace voxwarp {

Encoder::Encoder(const Scope& scope, const EncoderOptions& options, const BackboneSetup& setup,
                 bool plain_bottom) {
  int inputs = 2 * setup.channels + (setup.predicts_label ? 1 : 0);
  for (int level = 0; level <= options.depth; ++level) {
    const int width = options.channels(level);
    const bool is_bottom = level == options.depth;
    const ConvSpec spec{inputs, width, kernel_size_at(options.kernel_sizes, level)};
    stages_.emplace_back(scope / "encode" / level, spec, is_bottom && plain_bottom);
    if (!is_bottom && !options.pooling) {
      down_.emplace_back(scope / "down" / level, ConvSpec{width, width, 2, {.stride = 2}});
    }
    inputs = width;
  }
}

std::vector<Tensor> Encoder::operator()(const BackboneInput& input, const Pass& pass) const {
  Tensor x = join_channels(input.moving, input.fixed);
  if (input.moving_label) x = join_channels(x, input.moving_label);
  std::vector<Tensor> features;
  for (std::size_t level = 0; level < stages_.size(); ++level) {
    if (level > 0) x = down_.empty() ? max_pool(x) : down_[level - 1](x, pass);
    x = stages_[level](x, pass);
    features.push_back(x);
  }
  return features;
}

}  // namespace voxwarp
