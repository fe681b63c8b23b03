#include "models/network.h"

#include <algorithm>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "models/layers/field_limits.h"

namespace voxwarp {
namespace {

void describe_method(Keys& train, Method& method) {
  std::vector<std::string_view> names;
  for (const Method& row : methods()) names.push_back(row.name);
  std::string name(method.name);
  method = methods()[train.position_of("method", name, names)];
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

void describe(Keys& train, NetworkOptions& options) {
  describe_method(train, options.method);
  Keys& keys = train.section("backbone");
  describe(keys, options.backbone);
  describe_control_points(keys, options.control_points);
  const bool has_control_points = !options.control_points.empty();
  if (has_control_points && holds_alternative<backbone::Global>(options.backbone)) {
    keys.reject("control_points", "this backbone gives one affine map; remove this key");
  }
  if (options.method.predicts_label) {
    check_label_prediction_backbone(keys, options.backbone, has_control_points);
  }
}

Network::Network(const NetworkOptions& options, const DataSetup& data)
    : options_(resolved(options)) {
  expect(!options.segments || can_segment(options.backbone),
         "network: the backbone {} cannot segment", name_of(options.backbone));
  const BackboneSetup setup{data.fixed_extent, data.channels, method().predicts_label,
                            options.segments ? data.labels.classes : 0};
  const auto make = [&](const auto& own) { return make_backbone(own, setup, Scope(parameters_)); };
  backbone_ = std::visit(make, options_.backbone);
}

Prediction Network::forward(const PairBatch& batch, const Pass& pass) const {
  const auto as_input = [&](const Tensor& volume) {
    return cast(resize(volume, batch.fixed.image.extent()), pass.activations);
  };
  BackboneInput input{
      as_input(batch.moving.image), as_input(batch.fixed.image), {}, batch.is_mirrored};
  if (method().predicts_label) {
    expect(!!batch.moving.label, "network: the method {} needs the moving label", method().name);
    input.moving_label = as_input(batch.moving.label);
  }
  BackboneOutput output = backbone_->forward(input, pass);
  if (const std::vector<int>& spacing = options_.control_points; !spacing.empty()) {
    output.volume = through_control_points(
        output.volume, {spacing.front(), spacing[spacing.size() / 2], spacing.back()});
  }
  if (!method().predicts_label)
    output.volume = in_plane(output.volume, batch.moving.image.extent());
  return method().interpret(output);
}

}  // namespace voxwarp
