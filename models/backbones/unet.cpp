// The backbones `unet` and `local` (Hu et al. 2018), which is a U-Net with a wide first stage,
// additive upsampling, and heads on several levels.
#include <map>
#include <set>

#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "models/backbones/encoder.h"

namespace voxwarp {
namespace {

class UNet final : public Backbone {
 public:
  UNet(const backbone::Local& options, bool plain_bottom, const BackboneSetup& setup,
       const Scope& scope)
      : concat_skip_(options.decoder.concat_skip),
        additive_upsampling_(options.use_additive_upsampling),
        predicts_label_(setup.predicts_label),
        encoder_(scope, options.encoder, setup, plain_bottom) {
    const std::set<int> extracted(options.extract_levels.begin(), options.extract_levels.end());
    const auto channels = [&](int level) {
      return options.decoder.channels(level, options.encoder);
    };
    for (int level = *options.encoder.depth - 1; level >= *extracted.begin(); --level) {
      const int width = channels(level);
      const int window = kernel_size_at(options.decoder.kernel_sizes, level);
      const int joined = width + (concat_skip_ ? options.encoder.channels(level) : 0);
      ConvSpec up{channels(level + 1), width, window, {.stride = 2}};
      up.transposed = true;
      decoder_.push_back({level, Unit(scope / "up" / level, up),
                          ResidualStage(scope / "decode" / level, {joined, width, window})});
    }
    for (const int level : extracted) {
      heads_.emplace(level, make_head(scope / "heads" / level, channels(level)));
    }
  }

  BackboneOutput forward(const BackboneInput& input, const Pass& pass) const override {
    std::vector<Tensor> features = encoder_(input, pass);
    for (const auto& [level, up, stage] : decoder_) {
      const Tensor& coarse = features[level + 1];
      Tensor& skip = features[level];
      Tensor x = up.expand_to(coarse, skip.extent(), pass);
      if (additive_upsampling_) x = add(x, resize(sum_channel_halves(coarse), x.extent()));
      x = concat_skip_ ? join_channels(x, skip) : add(x, skip);
      skip = stage(x, pass);
    }
    Tensor mean;
    for (const auto& [level, head] : heads_) {
      Tensor out = head(features[level]);
      if (predicts_label_) out = foreground_softmax(out);
      out = resize(scale(out, 1.0F / static_cast<float>(heads_.size())), input.fixed.extent());
      mean = add_weighted(mean, out, 1);
    }
    return {mean};
  }

 private:
  struct DecoderLevel {
    int level;
    Unit up;
    ResidualStage stage;
  };

  Conv make_head(const Scope& scope, int inputs) const {
    if (!predicts_label_) return field_head(scope, inputs);
    return {scope, {.inputs = inputs, .options = {.in_float32 = true}, .has_bias = true}};
  }

  bool concat_skip_;
  bool additive_upsampling_;
  bool predicts_label_;
  Encoder encoder_;
  std::vector<DecoderLevel> decoder_;
  std::map<int, Conv> heads_;
};

}  // namespace

BackbonePointer make_backbone(const backbone::Local& options, const BackboneSetup& setup,
                              const Scope& scope) {
  return std::make_unique<UNet>(options, true, setup, scope);
}

BackbonePointer make_backbone(const backbone::UNet& options, const BackboneSetup& setup,
                              const Scope& scope) {
  const backbone::Local plain{options.extract_levels, options.encoder, options.decoder, false};
  return std::make_unique<UNet>(plain, false, setup, scope);
}

}  // namespace voxwarp
