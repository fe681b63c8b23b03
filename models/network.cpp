#include "models/network.h"

#include <algorithm>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "models/layers/layers.h"

namespace voxwarp {
namespace {

void describe_method(Keys& train, Method& method) {
  std::vector<std::string_view> names(kMethods.size());
  std::ranges::transform(kMethods, names.begin(), &Method::name);
  std::string name(method.name);
  method = kMethods[train.position_of("method", name, names)];
}

void describe_control_points(Keys& keys, std::vector<int>& spacing) {
  const Setting* written = keys.peek("control_points");
  // DeepReg writes false for none.
  if (written != nullptr && (written->text == "false" || written->text == "False")) {
    spacing.clear();
  } else if (written != nullptr || !spacing.empty()) {
    keys.value("control_points", spacing);
    if ((spacing.size() != 1 && spacing.size() != 3) || std::ranges::min(spacing) < 1 ||
        std::ranges::max(spacing) > 1024) {
      keys.reject("control_points", "expected a spacing of 1 to 1024 voxels, or three of them");
    }
    if (spacing.size() == 1) keys.record("control_points", setting_of(spacing[0]));
  }
}

}  // namespace

bool can_predict_label(const BackboneOptions& chosen) {
  return holds_alternative<backbone::Local>(chosen) || holds_alternative<backbone::UNet>(chosen);
}

void check_label_prediction_data(const LabelSetup& labels, bool all_splits_labelled) {
  if (!all_splits_labelled) {
    throw InputError(
        "train.method is conditional\n  it predicts one label from another, so every split needs "
        "labels");
  }
  if (labels.classes > 1) {
    throw InputError(
        "train.method is conditional\n  it predicts one mask, and the label maps have {} ids; "
        "choose one with dataset.labels, or use 4D stacks of masks",
        labels.classes);
  }
}

void describe(Keys& train, NetworkOptions& options) {
  describe_method(train, options.method);
  Keys& keys = train.section("backbone");
  describe(keys, options.backbone);
  describe_control_points(keys, options.control_points);
  const bool has_control_points = !options.control_points.empty();
  if (has_control_points && holds_alternative<backbone::Global>(options.backbone)) {
    keys.reject("control_points", "this backbone gives one affine map; remove this key");
  }
  if (options.method.predicts_label && !can_predict_label(options.backbone))
    keys.reject("name", "the conditional method needs the backbone local or unet");
  if (options.method.predicts_label && has_control_points)
    keys.reject("control_points", "the conditional method has no field; remove this key");
}

Network::Network(const NetworkOptions& options, const DataSetup& data)
    : options_(resolved(options)) {
  expect(!(options.segments || options.segmenter) || can_segment(options.backbone),
         "network: the backbone {} cannot segment", name_of(options.backbone));
  const BackboneSetup setup{data.fixed_extent, data.channels, method().predicts_label,
                            options.segments ? data.labels.classes : 0,
                            options.segmenter && data.labels.classes > 0};
  const auto make = [&](const auto& own) { return make_backbone(own, setup, Scope(parameters_)); };
  backbone_ = std::visit(make, options_.backbone);
  if (!setup.keeps_features) return;
  segmenter_.emplace(Scope(parameters_) / "segmenter", *options_.segmenter,
                     std::get<backbone::Pyramid>(options_.backbone).channels, data);
}

Prediction Network::forward(const PairBatch& batch, const Pass& pass) const {
  const auto as_input = [&](const Tensor& volume) {
    return cast(resize(volume, batch.fixed.image.extent()), pass.activations);
  };
  const auto seen_of = [](const ScanBatch& scans) { return scans.seen ? scans.seen : scans.image; };
  BackboneInput input{
      as_input(seen_of(batch.moving)), as_input(seen_of(batch.fixed)), {}, batch.is_mirrored};
  if (method().predicts_label) {
    expect(!!batch.moving.label, "network: the method {} needs the moving label", method().name);
    input.moving_label = as_input(batch.moving.label);
  }
  BackboneOutput output = backbone_->forward(input, pass);
  if (const std::vector<int>& spacing = options_.control_points; !spacing.empty()) {
    output.volume = through_control_points(
        output.volume, {spacing.front(), spacing[spacing.size() / 2], spacing.back()});
  }
  if (method().predicts_label) return {.label = output.volume};
  const Tensor field = in_plane(output.volume, batch.moving.image.extent());
  const bool is_velocity = method().squarings > 0;
  Prediction prediction{.ddf = is_velocity ? integrate(field, method().squarings) : field,
                        .dvf = is_velocity ? field : Tensor(),
                        .theta = is_velocity ? Tensor() : output.theta,
                        .segmentation = output.segmentation,
                        .features = output.features};
  if (!segmenter_ || !pass.segments) return prediction;
  prediction.sampled_segmentation = segmenter_->probabilities(output.features);
  if (!batch.fixed.patch) return prediction;
  const auto of_every_image = [&](Tensor ScanBatch::*part) {
    return batch.is_mirrored ? batch.moving.*part
                             : join_samples(batch.moving.*part, batch.fixed.*part);
  };
  prediction.patch_segmentation = segmenter_->probabilities(
      output.features, cast(of_every_image(&ScanBatch::patch), pass.activations),
      of_every_image(&ScanBatch::patch_corner));
  return prediction;
}

}  // namespace voxwarp
