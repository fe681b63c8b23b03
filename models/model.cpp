#include "models/model.h"

#include <algorithm>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "models/layers/control_points.h"

namespace voxwarp {
namespace {

std::optional<Extent> read_control_spacing(const Options& backbone) {
  const Setting* written = backbone.peek("control_points");
  // DeepReg writes false for none.
  if (written == nullptr || written->text == "false" || written->text == "False") return {};
  auto spacing = backbone.require<std::vector<int>>("control_points");
  if (spacing.size() == 1) spacing.assign(3, int{spacing[0]});
  if (spacing.size() != 3 || std::ranges::min(spacing) < 1 || std::ranges::max(spacing) > 1024) {
    backbone.reject("control_points", "expected a spacing of 1 to 1024 voxels, or three of them");
  }
  return Extent{spacing[0], spacing[1], spacing[2]};
}

}  // namespace

Model::Model(const Options& train, const DataSetup& data)
    : method_(train.row_of("method", methods(), "ddf")) {
  const Options backbone = train.section("backbone");
  const BackboneEntry& entry = backbone.row_of("name", backbones());
  control_spacing_ = read_control_spacing(backbone);
  if (control_spacing_ && entry.is_affine) {
    backbone.reject("control_points", "this backbone gives one affine map; remove this key");
  }
  if (method_.predicts_label) {
    if (!entry.can_predict_label) {
      backbone.reject("name", "the conditional method needs the backbone local or unet");
    }
    if (control_spacing_) {
      backbone.reject("control_points", "the conditional method has no field; remove this key");
    }
  }
  const Options loss = train.section("loss");
  const bool segments = !loss.sections("segmentation").empty();
  if (segments && !entry.can_segment) {
    loss.reject("segmentation", "only the backbone pyramid can segment each image by itself");
  }
  const BackboneSetup setup{data.fixed_extent, method_.predicts_label,
                            segments ? data.labels.classes : 0};
  backbone_ = entry.make(backbone, setup, Scope(parameters_));
}

Prediction Model::forward(const PairBatch& batch, const Pass& pass) const {
  const auto as_input = [&](const Tensor& volume) {
    return cast(resize(volume, batch.fixed.image.extent()), pass.activations);
  };
  BackboneInput input{
      as_input(batch.moving.image), as_input(batch.fixed.image), {}, batch.is_mirrored};
  if (method_.predicts_label) {
    expect(!!batch.moving.label, "the conditional method needs the moving label");
    input.moving_label = as_input(batch.moving.label);
  }
  BackboneOutput output = backbone_->forward(input, pass);
  if (control_spacing_) output.volume = through_control_points(output.volume, *control_spacing_);
  return method_.interpret(output);
}

}  // namespace voxwarp
