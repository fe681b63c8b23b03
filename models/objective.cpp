#include "models/objective.h"

#include <algorithm>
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

Tensor Objective::sum(std::initializer_list<std::string_view> kinds, LossInputs& inputs,
                      std::vector<BatchMetric>* logged) const {
  Tensor total;
  for (const Term& term : terms_) {
    if (!applies(*term.kind, inputs.batch(), inputs.prediction()) ||
        (kinds.size() > 0 && std::ranges::count(kinds, term.kind->name) == 0))
      continue;
    const Tensor counted = term.kind->needs_both_labels ? inputs.has_both_labels() : Tensor();
    const Tensor value = term.loss(inputs);
    total = add_weighted(total, counted ? scale_samples(value, counted) : value, term.weight);
    if (logged == nullptr) continue;
    logged->push_back({term.name, value, counted});
    logged->push_back({term.name + "_weighted", scale(value.detached(), term.weight), counted});
  }
  return total;
}

Tensor Objective::sum(std::initializer_list<std::string_view> kinds, const PairBatch& pair,
                      const Tensor& field) const {
  const Prediction prediction{.ddf = field};
  LossInputs inputs(pair, prediction, data_);
  return sum(kinds, inputs, nullptr);
}

Evaluation Objective::evaluate(LossInputs& inputs) const {
  const PairBatch& batch = inputs.batch();
  Evaluation result;
  result.total = sum({}, inputs, &result.metrics);
  if (!result.total)
    result.total = Tensor::zeros(batch.fixed.image.device(), Shape::per_sample(batch.size()));
  result.metrics.push_back({"loss", result.total});
  return result;
}

}  // namespace voxwarp
