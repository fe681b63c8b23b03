#pragma once

#include <memory>
#include <vector>

#include "core/parameters.h"
#include "models/methods/method.h"
#include "models/pair_batch.h"

namespace voxwarp {

struct NetworkOptions {
  Method method = methods().front();
  BackboneOptions backbone;
  /// The spacing of B-spline control points, in voxels: one, three, or none for a dense field.
  std::vector<int> control_points;
  /// It also segments each image, as a segmentation loss needs. See can_segment().
  bool segments = false;
};

/// The keys `method` and `backbone` of the section `train`.
void describe(Keys& train, NetworkOptions& options);

/// A method and its backbone. It stores no batch size, so it takes a batch of any size.
class Network {
 public:
  /// Options that are out of range, or do not go together, are an InputError. It touches no device:
  /// allocate the parameters before the first forward().
  Network(const NetworkOptions& options, const DataSetup& data);

  const Method& method() const { return options_.method; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }

  /// Needs only the images, and the moving label if the method predicts a label.
  Prediction forward(const PairBatch& batch, const Pass& pass) const;

 private:
  NetworkOptions options_;
  Parameters parameters_;
  std::unique_ptr<Backbone> backbone_;
};

}  // namespace voxwarp
