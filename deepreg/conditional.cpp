#include "deepreg/conditional.h"

#include "core/error.h"
#include "data/transform/grid_transform.h"
#include "engine/batches.h"

namespace voxwarp {
namespace {

/// One mask at a time. In a label map, a voxel gets the id with the highest probability, if that
/// reaches a half.
Image predict_on(const Grid& grid, const Image& label, const NetworkView& view) {
  const auto ids = is_label_map(label) ? label_ids(label) : std::vector<LabelId>{};
  // Training treats a binary map as a soft mask.
  const LabelMasks masks(label, ids == std::vector<LabelId>{1} ? std::vector<LabelId>{} : ids);
  Image predicted = Image::filled(grid, 0, label.channels);
  std::vector<float> highest(ids.empty() ? 0 : predicted.values.size(), 0.5F);
  for (int n = 0; n < masks.count(); ++n) {
    const Image probability =
        resample(view.predict_mask(masks.placed(n, view.grids.moving)), {}, grid);
    for (std::size_t voxel = 0; voxel < probability.values.size(); ++voxel) {
      if (ids.empty()) {
        predicted.values[voxel * label.channels + n] = probability.values[voxel];
      } else if (probability.values[voxel] >= highest[voxel]) {
        highest[voxel] = probability.values[voxel];
        predicted.values[voxel] = static_cast<float>(label.large_ids.empty() ? ids[n] : n + 1);
      }
    }
  }
  if (!label.large_ids.empty()) predicted.large_ids = ids;
  return predicted;
}

}  // namespace

Image LabelMasks::placed(int n, const Placement& placement) const {
  if (ids_.empty()) {
    return resample_mask(label_, n, {}, placement);
  }
  Image mask = resample(label_, {}, placement, {Interpolation::nearest});
  for (float& value : mask.values) value = label_.id_of(value) == ids_[n] ? 1 : 0;
  mask.large_ids.clear();
  return mask;
}

namespace {

Registration predict_label(const NetworkStage& stage, const Pair& pair) {
  const LoadedNetwork& loaded = *stage.network;
  if (!pair.moving.label) {
    throw InputError(
        "{} has no label\n  a conditional model predicts a label from the moving label, and no "
        "transform",
        pair.moving.name);
  }
  std::optional<Registration> aligned;
  if (loaded.preprocessing.prealignment == Prealignment::pairwise)
    aligned = prealignment(loaded.preprocessing).run(pair, loaded.device);
  Registration into = aligned.value_or(Registration{});
  const PairBatch images = loaded.place(pair, into);
  into.transform.reset();
  NetworkView& view = into.network.value();
  view.predict_mask = [stage, images, grid = view.grids.fixed](const Image& mask) {
    PairBatch labelled = images;
    labelled.moving.label =
        Tensor::from_host(images.moving.image.device(), {1, mask.extent(), 1}, mask.values);
    return download_volume(stage.network->network.forward(labelled, stage.network->pass).label, 0,
                           grid);
  };
  into.warped_label =
      predict_on(nearest_orthogonal(pair.fixed.image.grid), *pair.moving.label, view);
  return into;
}

}  // namespace

RegistrationMethod conditional_method(const TrainedNetwork& trained, Precision precision,
                                      const PredictionPlan& plan, const Refinement& refinement) {
  const auto has_points = [](const PairTask& pair) { return pair.files.moving.points.has_value(); };
  if (refinement.steps.value_or(0) != 0 || refinement.spacing_mm || plan.saved.inverse ||
      plan.saved.jacobian || plan.saved.log_jacobian || plan.saved.error ||
      std::ranges::any_of(plan.pairs, has_points)) {
    throw InputError(
        "a conditional model predicts a label and no transform\n"
        "  leave out --refine, --inverse, the points, and --save jacobian, log_jacobian or error");
  }
  return {trained.description, trained.identity,
          [&trained, precision](Device& device) -> Registrar {
            return [model = trained.on(device, precision)](const Pair& pair, const auto&) {
              return predict_label(model.network(), pair);
            };
          }};
}

}  // namespace voxwarp
