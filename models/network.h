#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/parameters.h"
#include "models/backbones/backbone.h"
#include "models/pair_batch.h"
#include "models/segmenter.h"

namespace voxwarp {

/// What a network makes of a batch of pairs: float32, on the fixed grid.
struct Prediction {
  /// From fixed voxels to moving voxels. A method that predicts a label has none.
  Tensor ddf;
  /// The velocity field that the method dvf integrated.
  Tensor dvf;
  /// Of an affine backbone: see affine_field().
  Tensor theta;
  /// The fixed label, from a method that predicts it.
  Tensor label;
  /// See BackboneOutput.
  Tensor segmentation;
  std::vector<Tensor> features;
  /// With a Segmenter, if the pass segments: its probabilities on the grid's lattice, and on that
  /// of any patches.
  Tensor sampled_segmentation;
  Tensor patch_segmentation;
};

/// How a backbone's output is read.
struct Method {
  std::string_view name;
  /// See BackboneSetup.
  bool predicts_label = false;
  /// Above zero, the output is a velocity, which is integrated by this many squarings.
  int squarings = 0;
};

inline constexpr std::array<Method, 3> kMethods{{{.name = "ddf"},
                                                 {.name = "dvf", .squarings = 7},
                                                 {.name = "conditional", .predicts_label = true}}};

// The limits of a method that predicts a label: one soft mask, and no field.
bool can_predict_label(const BackboneOptions& chosen);
/// Throws an InputError unless every split has labels, of one class.
void check_label_prediction_data(const LabelSetup& labels, bool all_splits_labelled);

struct NetworkOptions {
  Method method = kMethods[0];
  BackboneOptions backbone;
  /// The spacing of B-spline control points, in voxels: one, three, or none for a dense field.
  std::vector<int> control_points;
  /// It also segments each image, as a segmentation loss needs. See can_segment().
  bool segments = false;
  /// The same with a Segmenter, which can also label a scan in prediction.
  std::optional<SegmenterOptions> segmenter;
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
  const std::optional<Segmenter>& segmenter() const { return segmenter_; }

 private:
  NetworkOptions options_;
  Parameters parameters_;
  std::unique_ptr<Backbone> backbone_;
  std::optional<Segmenter> segmenter_;
};

}  // namespace voxwarp
