#pragma once

#include <cstdint>

#include "engine/metrics/metric_table.h"
#include "voxwarp/registration.h"

namespace voxwarp {

struct Registration;

/// The parts of score(). Each reads only what it names of the pair, so a caller can free the rest:
/// at full resolution a CT scan is 300 MB, and its field three times that.
class Scorer {
 public:
  /// `pair` must outlive it.
  Scorer(const Pair& pair, ScoreOptions options) : pair_(pair), options_(std::move(options)) {}

  /// Reads both images and masks. Without held-out evidence, the transform is taken at its word.
  /// Returns the scores after each of the stages.
  std::vector<Metrics> add_evidence(const Registration& registration);
  /// With no transform, only "before".
  void add_images(const std::optional<Transform>& transform);
  /// `warped` is the moving label on the fixed scan's grid, made orthogonal.
  void add_labels(const Image& warped, bool measures_surfaces = true);
  void add_points(const Transform& transform);
  void add_field(const Image& lps_mm);
  /// Its mean over the tissue. It lies on the fixed scan's grid, and follows add_images().
  void add_expected_error(const Image& mm);
  void add(const Metric& metric, double value);

  const Scores& scores() const { return scores_; }

 private:
  const Pair& pair_;
  ScoreOptions options_;
  Scores scores_;
  /// For each voxel of the fixed scan, from add_images().
  std::vector<std::uint8_t> is_tissue_;
};

/// As Scorer measures it.
Evidence evidence_of(const Pair& pair, const Transform& transform, Device& device);

/// Pearson's, of two images on one grid, where neither is NaN. Nothing if either is constant there.
std::optional<double> correlation(const Image& a, const Image& b);

/// The distance between each point of `a` and its twin in `b`.
std::vector<double> distances_mm(const Points& a, const Points& b);

}  // namespace voxwarp
