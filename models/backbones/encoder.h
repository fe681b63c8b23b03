// The contracting half of DeepReg's networks, which `local`, `unet` and `global` share.
#pragma once

#include <vector>

#include "models/backbones/backbone.h"
#include "models/layers/residual_stage.h"

namespace voxwarp {

struct EncoderOptions {
  /// For each level, from the full grid to the coarsest.
  std::vector<int> channels;
  std::vector<int> windows;
  /// Max pooling between levels, rather than a strided unit.
  bool pooling = true;
  /// The coarsest stage is a single unit.
  bool plain_bottom = false;

  int depth() const { return static_cast<int>(channels.size()) - 1; }
};

struct Levels {
  /// How often the resolution is halved.
  int depth = 0;
  /// Those that have a head, from the finest.
  std::vector<int> extracted;
};

/// `depth` defaults to the deepest of `extract_levels`, or to 3 if that is 0.
Levels read_levels(const Options& options, const std::vector<int>& default_extracted);
/// One window size for all `levels`, or one for each. The first defaults to `first`, the rest to 3.
std::vector<int> read_windows(const Options& options, std::string_view key, int levels, int first);
/// One channel count for each of the depth + 1 levels.
std::vector<int> read_level_channels(const Options& options, std::string_view key,
                                     const std::vector<int>& fallback);
EncoderOptions read_encoder_options(const Options& options, int depth, int first_window);

class Encoder {
 public:
  Encoder(const Scope& scope, const EncoderOptions& options, const BackboneSetup& setup);

  /// The features of every level.
  std::vector<Tensor> operator()(const BackboneInput& input, const Pass& pass) const;

 private:
  std::vector<ResidualStage> stages_;
  std::vector<Unit> down_;
};

}  // namespace voxwarp
