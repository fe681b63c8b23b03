#pragma once

#include <string>
#include <vector>

#include "models/losses/loss.h"

namespace voxwarp {

/// One logged quantity, for each sample of a batch.
struct BatchMetric {
  std::string name;
  Tensor values;
  /// Optional: 0 for the samples that it does not apply to.
  Tensor applies;
};

struct Evaluation {
  /// The weighted sum of the losses, for each sample.
  Tensor total;
  std::vector<BatchMetric> metrics;
};

/// A weighted sum of losses.
class Objective {
 public:
  struct Term {
    const LossKind* kind;
    /// Such as "loss/image_lncc"; a second loss of that name gets "_2".
    std::string name;
    float weight;
    std::function<Tensor(LossInputs&)> loss;
  };

  /// An option that is out of range is an InputError.
  Objective(const Losses& losses, const DataSetup& data);

  /// Those with a weight above zero.
  const std::vector<Term>& terms() const { return terms_; }
  /// Every name that evaluate() can give, in the order of the columns of metrics.csv.
  std::vector<std::string> metric_names() const;

  /// Of the losses of those kinds, where `field` leads from the pair's fixed voxels to its moving
  /// ones. No tensor if there are none.
  Tensor sum(std::initializer_list<std::string_view> kinds, const PairBatch& pair,
             const Tensor& field) const;

  /// Leaves out the losses whose inputs the batch or the prediction lacks.
  Evaluation evaluate(LossInputs& inputs) const;
  Evaluation evaluate(const PairBatch& batch, const Prediction& prediction) const {
    LossInputs inputs(batch, prediction, data_);
    return evaluate(inputs);
  }

 private:
  /// With no `kinds`, of all of them. Each term is also added to any `logged`.
  Tensor sum(std::initializer_list<std::string_view> kinds, LossInputs& inputs,
             std::vector<BatchMetric>* logged) const;

  DataSetup data_;
  std::vector<Term> terms_;
};

}  // namespace voxwarp
