// The backbones `unet` and `local` (Hu et al. 2018), which is a U-Net with a wide first stage,
// additive upsampling, and heads on several levels.
#include <map>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "core/ops/softmax.h"
#include "models/backbones/encoder.h"

namespace voxwarp {
namespace {

struct UNetOptions {
  Levels levels;
  EncoderOptions encoder;
  /// For each level; the coarsest is the encoder's.
  std::vector<int> channels;
  std::vector<int> windows;
  bool concat_skip = false;
  bool additive_upsampling = false;
};

enum class Variant { unet, local };

UNetOptions read_unet_options(const Options& options, Variant variant) {
  const bool is_local = variant == Variant::local;
  UNetOptions net;
  net.levels = read_levels(options, is_local ? std::vector{0, 1, 2, 3} : std::vector{0});
  const int depth = net.levels.depth;
  net.encoder = read_encoder_options(options, depth, is_local ? 7 : 3);
  net.encoder.plain_bottom = is_local;
  net.channels = read_level_channels(options, "decode_num_channels", net.encoder.channels);
  net.channels.back() = net.encoder.channels.back();
  net.windows = read_windows(options, "decode_kernel_sizes", depth, 3);
  net.concat_skip = options.get("concat_skip", false);
  net.additive_upsampling = is_local && options.get("use_additive_upsampling", true);
  for (int level = net.levels.extracted.front(); level < depth; ++level) {
    if (!net.concat_skip && net.channels[level] != net.encoder.channels[level]) {
      options.reject(
          "decode_num_channels",
          "a skip is added, so these must equal the encoder's; or set concat_skip: true");
    }
    if (net.additive_upsampling && net.channels[level + 1] != 2 * net.channels[level]) {
      options.reject("use_additive_upsampling", "it needs the channels to double at each level");
    }
  }
  return net;
}

class UNet final : public Backbone {
 public:
  UNet(const UNetOptions& options, const BackboneSetup& setup, const Scope& scope)
      : options_(options),
        predicts_label_(setup.predicts_label),
        encoder_(scope, options.encoder, setup) {
    for (int level = options.levels.depth - 1; level >= options.levels.extracted.front(); --level) {
      const int width = options.channels[level];
      const int window = options.windows[level];
      const int joined = width + (options.concat_skip ? options.encoder.channels[level] : 0);
      const ConvSpec up{options.channels[level + 1], width, window, {.stride = 2}};
      decoder_.push_back({level, Unit(scope / "up" / level, transposed(up)),
                          ResidualStage(scope / "decode" / level, {joined, width, window})});
    }
    for (const int level : options.levels.extracted) {
      heads_.emplace(level, make_head(scope / "heads" / level, options.channels[level]));
    }
  }

  BackboneOutput forward(const BackboneInput& input, const Pass& pass) const override {
    std::vector<Tensor> features = encoder_(input, pass);
    for (const auto& [level, up, stage] : decoder_) {
      const Tensor& coarse = features[level + 1];
      Tensor& skip = features[level];
      Tensor x = up.expand_to(coarse, skip.extent(), pass);
      if (options_.additive_upsampling) x = add(x, resize(sum_channel_halves(coarse), x.extent()));
      x = options_.concat_skip ? join_channels(x, skip) : add(x, skip);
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

  static ConvSpec transposed(ConvSpec spec) {
    spec.transposed = true;
    return spec;
  }

  Conv make_head(const Scope& scope, int inputs) const {
    if (!predicts_label_) return field_head(scope, inputs);
    return {scope, {.inputs = inputs, .options = {.in_float32 = true}, .has_bias = true}};
  }

  UNetOptions options_;
  bool predicts_label_;
  Encoder encoder_;
  std::vector<DecoderLevel> decoder_;
  std::map<int, Conv> heads_;
};

}  // namespace

std::unique_ptr<Backbone> make_local(const Options& options, const BackboneSetup& setup,
                                     const Scope& scope) {
  return std::make_unique<UNet>(read_unet_options(options, Variant::local), setup, scope);
}

std::unique_ptr<Backbone> make_unet(const Options& options, const BackboneSetup& setup,
                                    const Scope& scope) {
  return std::make_unique<UNet>(read_unet_options(options, Variant::unet), setup, scope);
}

}  // namespace voxwarp
