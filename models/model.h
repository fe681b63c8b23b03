#pragma once

#include <memory>
#include <optional>

#include "core/parameters.h"
#include "models/methods/method.h"
#include "models/pair_batch.h"

namespace voxwarp {

/// A method and its backbone. It stores no batch size, so it takes a batch of any size.
class Model {
 public:
  /// Reads `method` and `backbone` from the section `train`, and whether there is a segmentation
  /// loss. It touches no device: allocate the parameters before the first forward().
  Model(const Options& train, const DataSetup& data);

  const Method& method() const { return method_; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }

  /// Needs only the images, and for the conditional method the moving label.
  Prediction forward(const PairBatch& batch, const Pass& pass) const;

 private:
  const Method& method_;
  Parameters parameters_;
  std::unique_ptr<Backbone> backbone_;
  std::optional<Extent> control_spacing_;
};

}  // namespace voxwarp
