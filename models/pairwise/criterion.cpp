#include "models/pairwise/criterion.h"

#include "core/ops/arithmetic.h"

namespace voxwarp {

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
