#include "engine/groups/atlas_placer.h"

#include "data/metrics/metrics.h"
#include "data/preprocess/patch.h"
#include "data/statistics.h"
#include "engine/metrics/scorer.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

/// Of the fixed scan, on the finest grid that the network has learnt.
Image labels_by(const NetworkView& view, const std::vector<LabelId>& ids) {
  const Grid& grid = view.grids.fixed;
  Image labels = view.segment(
      1, resized(grid, PatchShape{grid.extent, view.zoom.value_or(Extent{})}.extent()));
  labels.large_ids = ids;
  return labels;
}

/// The same ids may stand for other structures in an atlas than they did in training.
bool show_the_same(const Image& labels, const Image& atlas, const Transform& transform) {
  constexpr double kLeastDice = 0.3;
  const Grid grid = coarsened(labels.grid, 64);
  const ResampleOptions nearest{Interpolation::nearest};
  const Image own = resample(labels, {}, grid, nearest);
  const Image theirs = resample(atlas, transform, grid, nearest);
  std::vector<LabelId> shared;
  std::ranges::set_intersection(label_ids(own), label_ids(theirs), std::back_inserter(shared));
  // Where the network knows fewer structures, its background would vote against the others.
  if (5 * shared.size() <= 4 * label_ids(theirs).size()) return false;
  return Statistics::of(score_labels(own, theirs, {shared, false}), [](const LabelScore& score) {
           return score.dice.value_or(0);
         }).mean() > kLeastDice;
}

}  // namespace

AtlasPlacer::AtlasPlacer(const TrainedNetwork& network, Device& device, Precision precision)
    : device_(device), refinement_(network.refinement), ids_(network.label_ids) {
  NetworkStage stage = network.on(device, precision).network();
  stage.gives_way = true;
  pipeline_ = LoadedNetwork::pipeline(stage, std::nullopt);
}

AtlasPlacer::Placing AtlasPlacer::place(Pair& pair) {
  const Registration found = pipeline_.run(pair, device_);
  // A network that has given way is followed by other stages.
  const bool is_networks = refinement_ && found.stages.back().name == "network";
  const Transform transform = is_networks ? refined(pair, found) : found.transform.value();
  return {transform, found.held_out ? *found.held_out : evidence_of(pair, transform, device_)};
}

Transform AtlasPlacer::refined(Pair& pair, const Registration& found) {
  const NetworkView& view = found.network.value();
  const Transform& start = found.transform.value();
  if (!labels_ && view.segment && !ids_.empty()) pair.fixed.label = labels_ = labels_by(view, ids_);
  const bool is_guided = labels_ && show_the_same(*labels_, pair.moving.label.value(), start);

  DeformableStage stage = refinement_.value();
  if (!is_guided) stage.losses.label.clear();
  if (stage.steps == 0 || (stage.losses.label.empty() && stage.losses.image.empty())) return start;
  const double own_mm = spacing_for(pair.fixed.image.grid);
  stage.spacing_mm = std::clamp(spacing_for(view.grids.fixed), own_mm, 1.3 * own_mm);
  // The vote evens out each atlas's errors, so finer voxels gain more than further steps do.
  stage.detail_steps /= 2;
  stage.coarse_steps = stage.coarse_steps.value_or(2 * stage.steps) / 2;
  stage.is_adaptive = false;
  return Pipeline{{stage}, {}, view.intensity}.run(pair, device_, start).transform.value();
}

}  // namespace voxwarp
