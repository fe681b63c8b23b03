// The backbone `pyramid`: one encoder for both images, and a field that is built from coarse to
// fine. Each level warps the moving features by the field so far and composes an update with it.
#include <optional>

#include "core/ops/activation.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "models/backbones/backbone.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

/// A convolution without bias, instance norm and leaky ReLU.
class Block {
 public:
  Block(const Scope& scope, int inputs, int outputs, int stride = 1)
      : conv_(scope / 0, {inputs, outputs, 3, {stride, Padding::centred}, WeightInit::fan_in}),
        norm_(scope / 1, outputs) {}

  Tensor operator()(const Tensor& x) const { return norm_(conv_(x), kLeaky); }

 private:
  Conv conv_;
  InstanceNorm norm_;
};

ConvSpec pointwise(int inputs, int outputs) {
  return {.inputs = inputs,
          .outputs = outputs,
          .window = 1,
          .init = WeightInit::fan_in,
          .has_bias = true};
}

class Pyramid final : public Backbone {
 public:
  Pyramid(const backbone::Pyramid& options, const BackboneSetup& setup, const Scope& scope)
      : squarings_(options.steps), keeps_features_(setup.keeps_features) {
    const std::vector<int>& channels = options.channels;
    for (int level = 0; level < std::ssize(channels); ++level) {
      const int width = channels[level];
      const Scope encode = scope / "encode" / level;
      const Scope update = scope / "update" / level;
      const int stride = level == 0 && options.full_resolution ? 1 : 2;
      const int inputs = level == 0 ? setup.channels : channels[level - 1];
      encode_.push_back(
          {Block(encode / 0, inputs, width, stride), Block(encode / 1, width, width)});
      update_.push_back({Block(update / 0, 2 * width, width), Block(update / 1, width, width),
                         field_head(update / 2, width)});
      if (level + 1 == std::ssize(channels)) break;
      context_.push_back({Conv(scope / "context" / level, pointwise(channels[level + 1], width)),
                          Block(scope / "fuse" / level, width, width)});
    }
    if (setup.segmented_classes > 0) {
      // The background starts as the likeliest class. A class that starts by covering it gets
      // almost no gradient from Dice, and can stay that way.
      ConvSpec head = pointwise(channels[0], setup.segmented_classes);
      head.options.in_float32 = true;
      head.bias_offset = -4;
      segment_.emplace(scope / "segment", head);
    }
  }

  BackboneOutput forward(const BackboneInput& input, const Pass& pass) const override {
    const int pairs = input.fixed.batch();
    const Extent extent = input.fixed.extent();
    // The moving half of a mirrored batch already holds every image.
    std::vector<Tensor> levels =
        features(input.is_mirrored ? input.moving : join_samples(input.moving, input.fixed));
    BackboneOutput out;
    if (keeps_features_ || !pass.training) out.features = levels;
    if (segment_ && pass.segments) {
      out.segmentation = foreground_softmax(resize((*segment_)(levels[0]), extent));
    }

    Tensor field;
    for (; !levels.empty(); levels.pop_back()) {
      const Tensor& both = levels.back();
      Tensor moving = input.is_mirrored ? both : slice_samples(both, 0, pairs);
      const Tensor fixed =
          input.is_mirrored ? swap_sample_halves(both) : slice_samples(both, pairs, pairs);
      if (field) {
        field = resize_field(field, both.extent());
        moving = warp(moving, field, Outside::zero);
      }
      const auto& [first, second, head] = update_[levels.size() - 1];
      const Tensor step = integrate(head(second(first(join_channels(moving, fixed)))), squarings_);
      field = field ? compose(step, field) : step;
    }
    out.volume = resize_field(field, extent);
    return out;
  }

 private:
  struct EncoderLevel {
    Block down;
    Block refine;
  };
  /// Brings the next coarser level's features into a level.
  struct Context {
    Conv project;
    Block fuse;
  };
  struct Update {
    Block first;
    Block second;
    Conv head;
  };

  /// For each level, from the finest.
  std::vector<Tensor> features(Tensor x) const {
    std::vector<Tensor> levels;
    for (const auto& [down, refine] : encode_) {
      x = refine(down(x));
      levels.push_back(x);
    }
    for (std::size_t level = context_.size(); level-- > 0;) {
      const auto& [project, fuse] = context_[level];
      Tensor& own = levels[level];
      own = fuse(add(own, resize(project(levels[level + 1]), own.extent())));
    }
    return levels;
  }

  int squarings_;
  bool keeps_features_;
  std::vector<EncoderLevel> encode_;
  std::vector<Context> context_;
  std::vector<Update> update_;
  std::optional<Conv> segment_;
};

}  // namespace

BackbonePointer make_backbone(const backbone::Pyramid& options, const BackboneSetup& setup,
                              const Scope& scope) {
  return std::make_unique<Pyramid>(options, setup, scope);
}

}  // namespace voxwarp
