#include "models/pairwise/criterion.h"

#include <map>

#include "core/ops/arithmetic.h"

namespace voxwarp {
namespace {

/// The image losses have different scales, so each needs its own weight of diffusion.
double diffusion_weight_for(const std::string& image_loss) {
  static const std::map<std::string, double> weights = {{"ssd", 0.05}, {"gncc", 0.5}, {"gmi", 2}};
  return weights.contains(image_loss) ? weights.at(image_loss) : 0.7;
}

/// Asking for a key with a fallback writes that into the tree, where the losses then find it.
const Options& with_defaults(const Options& loss) {
  for (const LossKind& kind : loss_kinds()) {
    if ((kind.needs_labels || kind.needs_points) && loss.has(kind.name)) {
      loss.reject(kind.name, "labels and points are only for scoring here; remove this key");
    }
  }
  if (!loss.has("image")) loss.section("image");
  std::string first_name;
  for (const Options& image : loss.sections("image")) {
    const auto name = image.get<std::string>("name", "lncc");
    if (first_name.empty()) first_name = name;
    if (name == "mind") image.get("radius", 0);
    if (name != "lncc") continue;
    image.get("kernel_size", 5);
    // With a constant in the numerator, two blank windows would count as a perfect match.
    image.get("smooth_nr", 0.0);
  }
  if (first_name.empty()) loss.reject("image", "expected at least one loss");
  if (!loss.has("regularization")) loss.section("regularization");
  for (const Options& regularizer : loss.sections("regularization")) {
    if (regularizer.get<std::string>("name", "diffusion") != "diffusion") continue;
    regularizer.get("weight", diffusion_weight_for(first_name));
  }
  return loss;
}

}  // namespace

Criterion::Criterion(const Options& loss, const DataSetup& data)
    : objective_(with_defaults(loss), data) {
  const auto& terms = objective_.terms();
  if (terms.empty() || terms.front().kind->name != "image") {
    loss.reject("image", "expected a loss with a weight above zero");
  }
}

Tensor Criterion::dissimilarity(const PairBatch& pair, const Tensor& field) const {
  return sum_of("image", pair, field);
}

Tensor Criterion::roughness(const Tensor& field) const {
  return sum_of("regularization", {}, field);
}

Tensor Criterion::sum_of(std::string_view kind, const PairBatch& pair, const Tensor& field) const {
  const Prediction prediction{.ddf = field};
  LossInputs inputs(pair, prediction, {});
  Tensor total;
  for (const Objective::Term& term : objective_.terms()) {
    if (term.kind->name == kind) total = add_weighted(total, term.loss(inputs), term.weight);
  }
  return total;
}

}  // namespace voxwarp
