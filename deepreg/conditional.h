#pragma once

#include <vector>

#include "data/preprocess/placement.h"
#include "engine/optimisation/pipeline.h"
#include "engine/prediction/trained_network.h"
#include "models/network.h"

namespace voxwarp {

/// A label seen as a list of masks: one for each of `ids` in a label map, or with no `ids` one for
/// each channel. The label must outlive this.
class LabelMasks {
 public:
  LabelMasks(const Image& label, std::vector<LabelId> ids) : label_(label), ids_(std::move(ids)) {}

  int count() const { return ids_.empty() ? label_.channels : static_cast<int>(ids_.size()); }
  /// Mask `n` with values in [0, 1], placed as in training: an id by nearest neighbour, and a
  /// channel linearly.
  Image placed(int n, const Placement& placement) const;

 private:
  const Image& label_;
  std::vector<LabelId> ids_;
};

// DeepReg's method `conditional`, whose network takes the moving label too, and predicts the fixed
// label in place of a transform.

/// `trained` must outlive it. An InputError if the plan or `refinement` asks for what needs a
/// field.
RegistrationMethod conditional_method(const TrainedNetwork& trained, Precision precision,
                                      const PredictionPlan& plan, const Refinement& refinement);

}  // namespace voxwarp
