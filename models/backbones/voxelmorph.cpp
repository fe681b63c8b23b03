// The backbone `voxelmorph`: the U-Net of Balakrishnan et al. 2019, with max pooling and
// nearest-neighbour upsampling.
#include <optional>

#include "core/ops/axis_map.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"
#include "models/backbones/backbone.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

ConvSpec biased(int inputs, int outputs) {
  return {.inputs = inputs, .outputs = outputs, .init = WeightInit::fan_in, .has_bias = true};
}

class VoxelMorph final : public Backbone {
 public:
  VoxelMorph(std::vector<int> encoder, const std::vector<int>& decoder, int inputs,
             const Scope& scope) {
    for (int level = 0; level < std::ssize(encoder); ++level) {
      encode_.emplace_back(scope / "encode" / level / 0, biased(inputs, encoder[level]));
      inputs = encoder[level];
    }
    // Each of the first layers is followed by upsampling and a skip, until those run out.
    for (int level = 0; level < std::ssize(decoder); ++level) {
      decode_.emplace_back(scope / "decode" / level / 0, biased(inputs, decoder[level]));
      inputs = decoder[level];
      if (encoder.empty()) continue;
      inputs += encoder.back();
      encoder.pop_back();
    }
    head_ = field_head(scope / "head", inputs);
  }

  BackboneOutput forward(const BackboneInput& input, const Pass&) const override {
    Tensor x = join_channels(input.moving, input.fixed);
    std::vector<Tensor> skips;
    for (const Conv& conv : encode_) {
      skips.push_back(conv(x, kLeaky));
      x = max_pool(skips.back());
    }
    for (const Conv& conv : decode_) {
      x = conv(x, kLeaky);
      if (skips.empty()) continue;
      x = join_channels(resize_nearest(x, skips.back().extent()), skips.back());
      skips.pop_back();
    }
    return {(*head_)(x)};
  }

 private:
  std::vector<Conv> encode_;
  std::vector<Conv> decode_;
  std::optional<Conv> head_;
};

}  // namespace

BackbonePointer make_backbone(const backbone::VoxelMorph& options, const BackboneSetup& setup,
                              const Scope& scope) {
  return std::make_unique<VoxelMorph>(options.encoder, options.decoder, 2 * setup.channels, scope);
}

}  // namespace voxwarp
