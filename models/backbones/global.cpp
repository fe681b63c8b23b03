// The backbone `global`: an encoder and a dense layer that gives one affine map.
#include "core/ops/affine_field.h"
#include "models/backbones/encoder.h"

namespace voxwarp {
namespace {

ParameterSpec dense_weight(const EncoderOptions& encoder, Extent extent) {
  for (int level = 0; level < encoder.depth(); ++level) extent = extent.halved();
  return {"weight", {12, extent, encoder.channels.back()}, ParameterSpec::Form::dense};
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

std::unique_ptr<Backbone> make_global(const Options& options, const BackboneSetup& setup,
                                      const Scope& scope) {
  const int depth = read_levels(options, {0}).depth;
  return std::make_unique<GlobalNet>(read_encoder_options(options, depth, 3), setup, scope);
}

}  // namespace voxwarp
