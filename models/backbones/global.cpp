// The backbone `global`: an encoder and a dense layer that gives one affine map.
#include "core/ops/warp.h"
#include "models/backbones/encoder.h"

namespace voxwarp {
namespace {

ParameterSpec dense_weight(const EncoderOptions& encoder, Extent extent) {
  for (int level = 0; level < encoder.depth; ++level) extent = extent.halved();
  return {"weight", {12, extent, encoder.channels(*encoder.depth)}, ParameterSpec::Form::dense};
}

ParameterSpec identity_bias() {
  return {.name = "bias",
          .shape = Shape::vector(12),
          .initial = {{1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}}};
}

class GlobalNet final : public Backbone {
 public:
  GlobalNet(const EncoderOptions& options, const BackboneSetup& setup, const Scope& scope)
      : encoder_(scope, options, setup),
        weight_((scope / "dense").declare(dense_weight(options, setup.extent))),
        bias_((scope / "dense").declare(identity_bias())) {}

  BackboneOutput forward(const BackboneInput& input, const Pass& pass) const override {
    // A dense layer is a convolution whose window is the whole grid.
    const Tensor sums = convolve(encoder_(input, pass).back(), *weight_,
                                 {.padding = Padding::valid, .in_float32 = true});
    const Tensor theta = add_bias(sums, *bias_);
    return {affine_field(theta, input.fixed.extent()), theta};
  }

 private:
  Encoder encoder_;
  Parameter weight_;
  Parameter bias_;
};

}  // namespace

BackbonePointer make_backbone(const backbone::Global& options, const BackboneSetup& setup,
                              const Scope& scope) {
  return std::make_unique<GlobalNet>(options.encoder, setup, scope);
}

}  // namespace voxwarp
