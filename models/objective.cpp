#include "models/objective.h"

#include <map>

#include "core/ops/arithmetic.h"

namespace voxwarp {
namespace {

bool applies(const LossKind& kind, const PairBatch& batch, const Prediction& prediction) {
  return (!kind.needs_field || prediction.ddf) && (!kind.needs_labels || batch.fixed.label) &&
         (!kind.needs_points || batch.fixed.points);
}

}  // namespace

Objective::Objective(const Losses& losses, const DataSetup& data) : data_(data) {
  const Losses checked = resolved(losses, data);
  std::map<std::string, int> uses;
  for_each_kind(checked, [&](const LossKind& kind, const auto& entries) {
    for (const auto& entry : entries) {
      const auto weight = static_cast<float>(weight_of(entry));
      std::string name = "loss/" + std::string(kind.name) + "_" + std::string(name_of(entry));
      if (const int use = ++uses[name]; use > 1) name += "_" + std::to_string(use);
      const auto loss = [entry](LossInputs& inputs) { return evaluate_loss(entry, inputs); };
      if (weight > 0) terms_.push_back({&kind, name, weight, loss});
    }
  });
}

std::vector<std::string> Objective::metric_names() const {
  std::vector<std::string> names{"loss"};
  for (const Term& term : terms_) names.insert(names.end(), {term.name, term.name + "_weighted"});
  return names;
}

Evaluation Objective::evaluate(LossInputs& inputs) const {
  const PairBatch& batch = inputs.batch();
  Evaluation result{Tensor::zeros(batch.fixed.image.device(), Shape::per_sample(batch.size()))};
  for (const Term& term : terms_) {
    if (!applies(*term.kind, batch, inputs.prediction())) continue;
    const Tensor counted = term.kind->needs_both_labels ? inputs.has_both_labels() : Tensor();
    const Tensor value = term.loss(inputs);
    const Tensor weighted = scale(value, term.weight);
    result.total = add(result.total, counted ? scale_samples(weighted, counted) : weighted);
    result.metrics.push_back({term.name, value, counted});
    result.metrics.push_back({term.name + "_weighted", weighted, counted});
  }
  result.metrics.push_back({"loss", result.total});
  return result;
}

}  // namespace voxwarp
