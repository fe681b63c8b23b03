#include "models/backbones/encoder.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/ops/pooling.h"
#include "core/ops/rearrange.h"

namespace voxwarp {
namespace {

constexpr int kDeepestLevel = 10;
constexpr int kWidestWindow = 15;

}  // namespace

Levels read_levels(const Options& options, const std::vector<int>& default_extracted) {
  const std::vector<int> named = options.get("extract_levels", default_extracted);
  const std::set<int> distinct(named.begin(), named.end());
  if (named.empty() || distinct.size() != named.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() > kDeepestLevel) {
    options.reject("extract_levels",
                   fmt::format("expected distinct levels from 0 to {}", kDeepestLevel));
  }
  const int deepest = *distinct.rbegin();
  const int depth = options.get("depth", deepest > 0 ? deepest : 3);
  if (depth < deepest || depth > kDeepestLevel) {
    options.reject("depth", fmt::format("expected {} (the deepest of extract_levels) to {}",
                                        deepest, kDeepestLevel));
  }
  return {depth, {distinct.begin(), distinct.end()}};
}

std::vector<int> read_windows(const Options& options, std::string_view key, int levels, int first) {
  std::vector<int> fallback(levels, 3);
  if (levels > 0) fallback[0] = first;
  std::vector<int> windows = options.get(key, fallback);
  if (windows.size() == 1) windows.assign(levels, int{windows[0]});
  const auto unusable = [](int window) { return window < 1 || window > kWidestWindow; };
  if (std::ssize(windows) != levels || std::ranges::any_of(windows, unusable)) {
    options.reject(
        key, fmt::format("expected one size, or {} of them, from 1 to {}", levels, kWidestWindow));
  }
  return windows;
}

std::vector<int> read_level_channels(const Options& options, std::string_view key,
                                     const std::vector<int>& fallback) {
  if (!options.has(key)) return fallback;
  std::vector<int> channels = read_channels(options, key, fallback);
  if (channels.size() != fallback.size()) {
    options.reject(key, fmt::format("expected {} counts: depth + 1", fallback.size()));
  }
  return channels;
}

EncoderOptions read_encoder_options(const Options& options, int depth, int first_window) {
  const int initial = options.at_least("num_channel_initial", 1, 8);
  if (initial > 1024) options.reject("num_channel_initial", "expected at most 1024");
  std::vector<int> doubling;
  for (int level = 0; level <= depth; ++level) doubling.push_back(initial << level);
  EncoderOptions encoder{read_level_channels(options, "encode_num_channels", doubling),
                         read_windows(options, "encode_kernel_sizes", depth + 1, first_window),
                         options.get("pooling", true)};
  if (options.get("strides", 2) != 2) options.reject("strides", "only 2 is supported");
  options.one_of("padding", {"same"}, "same");
  return encoder;
}

Encoder::Encoder(const Scope& scope, const EncoderOptions& options, const BackboneSetup& setup) {
  int inputs = setup.predicts_label ? 3 : 2;
  for (int level = 0; level <= options.depth(); ++level) {
    const int width = options.channels[level];
    const bool is_bottom = level == options.depth();
    stages_.emplace_back(scope / "encode" / level, ConvSpec{inputs, width, options.windows[level]},
                         is_bottom && options.plain_bottom);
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
