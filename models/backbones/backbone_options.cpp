#include <algorithm>
#include <set>

#include "core/error.h"
#include "models/backbones/backbone.h"

namespace voxwarp {
namespace {

constexpr int kDeepestLevel = 10;
constexpr int kWidestWindow = 15;

void describe_channels(Keys& keys, std::string_view key, std::vector<int>& channels) {
  keys.value(key, channels);
  if (channels.empty() || channels.size() > 32 || std::ranges::min(channels) < 1 ||
      std::ranges::max(channels) > 65536) {
    keys.reject(key, "expected 1 to 32 channel counts, each from 1 to 65536");
  }
}

void describe_level_channels(Keys& keys, std::string_view key,
                             std::optional<std::vector<int>>& channels, int depth) {
  if (!keys.present(key, channels)) return;
  describe_channels(keys, key, *channels);
  if (std::ssize(*channels) != depth + 1) {
    keys.reject(key, fmt::format("expected {} counts: depth + 1", depth + 1));
  }
}

/// The first level's defaults to `first`, and the rest to 3.
void describe_windows(Keys& keys, std::string_view key, std::vector<int>& sizes, int levels,
                      int first) {
  if (sizes.empty() && levels > 0) {
    sizes.assign(levels, 3);
    sizes[0] = first;
  }
  keys.value(key, sizes);
  const auto unusable = [](int size) { return size < 1 || size > kWidestWindow; };
  if ((sizes.size() != 1 && std::ssize(sizes) != levels) || std::ranges::any_of(sizes, unusable)) {
    keys.reject(
        key, fmt::format("expected one size, or {} of them, from 1 to {}", levels, kWidestWindow));
  }
}

void describe_encoder(Keys& keys, std::vector<int>& extracted, EncoderOptions& encoder,
                      int first_window) {
  keys.value("extract_levels", extracted);
  const std::set<int> distinct(extracted.begin(), extracted.end());
  if (distinct.empty() || distinct.size() != extracted.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() > kDeepestLevel) {
    keys.reject("extract_levels",
                fmt::format("expected distinct levels from 0 to {}", kDeepestLevel));
  }
  const int deepest = *distinct.rbegin();
  if (!encoder.depth) encoder.depth = deepest > 0 ? deepest : 3;
  int& depth = *encoder.depth;
  keys.value("depth", depth);
  if (depth < deepest || depth > kDeepestLevel) {
    keys.reject("depth", fmt::format("expected {} (the deepest of extract_levels) to {}", deepest,
                                     kDeepestLevel));
  }
  keys.between("num_channel_initial", encoder.num_channel_initial, 1, 1024);
  describe_level_channels(keys, "encode_num_channels", encoder.num_channels, depth);
  describe_windows(keys, "encode_kernel_sizes", encoder.kernel_sizes, depth + 1, first_window);
  keys.value("pooling", encoder.pooling);
  int stride = 2;
  keys.value("strides", stride);
  if (stride != 2) keys.reject("strides", "only 2 is supported");
  std::string padding = "same";
  keys.position_of("padding", padding, {"same"});
}

template <class Net>
void describe_both_halves(Keys& keys, Net& net, int first_window) {
  describe_encoder(keys, net.extract_levels, net.encoder, first_window);
  const int depth = *net.encoder.depth;
  DecoderOptions& decoder = net.decoder;
  describe_level_channels(keys, "decode_num_channels", decoder.num_channels, depth);
  describe_windows(keys, "decode_kernel_sizes", decoder.kernel_sizes, depth, 3);
  keys.value("concat_skip", decoder.concat_skip);
  for (int level = std::ranges::min(net.extract_levels); level < depth; ++level) {
    if (decoder.concat_skip || decoder.channels(level, net.encoder) == net.encoder.channels(level))
      continue;
    keys.reject("decode_num_channels",
                "a skip is added, so these must equal the encoder's; or set concat_skip: true");
  }
}

void describe_own(Keys& keys, backbone::Pyramid& net) {
  describe_channels(keys, "channels", net.channels);
  keys.value("full_resolution", net.full_resolution);
  keys.between("steps", net.steps, 0, 16);
}

void describe_own(Keys& keys, backbone::Local& net) {
  describe_both_halves(keys, net, 7);
  keys.value("use_additive_upsampling", net.use_additive_upsampling);
  const auto channels = [&](int level) { return net.decoder.channels(level, net.encoder); };
  for (int level = std::ranges::min(net.extract_levels); level < net.encoder.depth; ++level) {
    if (net.use_additive_upsampling && channels(level + 1) != 2 * channels(level)) {
      keys.reject("use_additive_upsampling", "it needs the channels to double at each level");
    }
  }
}

void describe_own(Keys& keys, backbone::UNet& net) { describe_both_halves(keys, net, 3); }

void describe_own(Keys& keys, backbone::Global& net) {
  describe_encoder(keys, net.extract_levels, net.encoder, 3);
}

void describe_own(Keys& keys, backbone::VoxelMorph& net) {
  describe_channels(keys, "encoder", net.encoder);
  describe_channels(keys, "decoder", net.decoder);
  if (net.decoder.size() < net.encoder.size()) {
    keys.reject("decoder", "expected at least as many layers as the encoder has");
  }
}

}  // namespace

void describe(Keys& keys, BackboneOptions& chosen) {
  keys.require("name");
  keys.component(chosen);
  std::visit([&](auto& net) { describe_own(keys, net); }, chosen);
}

}  // namespace voxwarp
