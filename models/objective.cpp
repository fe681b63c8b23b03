#include "models/objective.h"

#include <array>
#include <map>

#include "core/ops/arithmetic.h"
#include "core/ops/losses/jacobian.h"

namespace voxwarp {
namespace {

template <class Figures>
struct Metric {
  const char* name;
  Tensor Figures::*member;
};

constexpr std::array<Metric<LabelAgreement>, 5> kLabelMetrics{{
    {"metric/dice_binary", &LabelAgreement::dice_binary},
    {"metric/dice_float", &LabelAgreement::dice_float},
    {"metric/tre", &LabelAgreement::centroid_distance},
    {"metric/foreground_label", &LabelAgreement::foreground_truth},
    {"metric/foreground_pred", &LabelAgreement::foreground_prediction},
}};

constexpr std::array<Metric<FieldStatistics>, 2> kFieldMetrics{{
    {"metric/mean_displacement", &FieldStatistics::mean_displacement},
    {"metric/folded_percent", &FieldStatistics::folded_percent},
}};

bool applies(const LossKind& kind, const PairBatch& batch, const Prediction& prediction) {
  return (!kind.needs_field || prediction.ddf) && (!kind.needs_labels || batch.fixed.label) &&
         (!kind.needs_points || batch.fixed.points);
}

void add_metrics(LossInputs& inputs, const Tensor& labelled, std::vector<Figure>& figures) {
  const Tensor& ddf = inputs.prediction().ddf;
  if (labelled) {
    const LabelAgreement agreement =
        inputs.has_label_maps()
            ? measure_agreement(inputs.label_maps(), ddf)
            : measure_agreement(inputs.batch().fixed.label, inputs.predicted_label());
    for (const auto& [name, member] : kLabelMetrics) {
      figures.push_back({name, agreement.*member, labelled});
    }
  }
  if (ddf) {
    const FieldStatistics statistics = measure_field(ddf);
    for (const auto& [name, member] : kFieldMetrics) figures.push_back({name, statistics.*member});
  }
}

}  // namespace

Objective::Objective(const Options& loss, const DataSetup& data) : labels_(data.labels) {
  std::map<std::string, int> uses;
  for (const LossKind& kind : loss_kinds()) {
    for (const Options& options : loss.sections(kind.name)) {
      const LossEntry& entry = options.row_of("name", kind.entries());
      const auto weight = static_cast<float>(options.at_least("weight", 0.0, 1.0));
      Loss function = entry.read(options, data);
      std::string name = "loss/" + std::string(kind.name) + "_" + std::string(entry.name);
      if (const int use = ++uses[name]; use > 1) name += "_" + std::to_string(use);
      if (weight > 0) terms_.push_back({&kind, name, weight, std::move(function)});
    }
  }
}

std::vector<std::string> Objective::figure_names() const {
  std::vector<std::string> names{"loss"};
  for (const Term& term : terms_) names.insert(names.end(), {term.name, term.name + "_weighted"});
  for (const auto& metric : kLabelMetrics) names.emplace_back(metric.name);
  for (const auto& metric : kFieldMetrics) names.emplace_back(metric.name);
  return names;
}

Evaluation Objective::evaluate(const PairBatch& batch, const Prediction& prediction) const {
  LossInputs inputs(batch, prediction, labels_);
  const Tensor labelled = batch.fixed.label
                              ? multiply_constants(batch.moving.has_label, batch.fixed.has_label)
                              : Tensor();
  Evaluation result{Tensor::zeros(batch.fixed.image.device(), Shape::per_sample(batch.size()))};
  for (const Term& term : terms_) {
    if (!applies(*term.kind, batch, prediction)) continue;
    const Tensor counted = term.kind->needs_both_labels ? labelled : Tensor();
    const Tensor value = term.loss(inputs);
    const Tensor weighted = scale(value, term.weight);
    result.total = add(result.total, counted ? scale_samples(weighted, counted) : weighted);
    result.figures.push_back({term.name, value, counted});
    result.figures.push_back({term.name + "_weighted", weighted, counted});
  }
  result.figures.push_back({"loss", result.total});
  add_metrics(inputs, labelled, result.figures);
  return result;
}

}  // namespace voxwarp
