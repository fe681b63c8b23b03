// Motion correction: each frame of a 4D file is registered to a mean of its typical frames, and
// ends up where one chosen frame lies.
#pragma once

#include <filesystem>
#include <functional>

#include "engine/optimisation/register_options.h"

namespace voxwarp {

struct SeriesRequest {
  std::filesystem::path series;
  std::filesystem::path folder;
  /// Counted from 0.
  int reference_frame = 0;
  /// Of the reference frame.
  std::optional<std::filesystem::path> mask;
  RegisterOptions options;
  Interpolation interpolation = Interpolation::cubic;
  /// See WarpOptions.
  std::optional<float> fill;
  bool overwrites = false;
};

/// A rigid motion about a point: the shift of that point, and turns about the LPS axes through it,
/// first x, then y, then z.
struct RigidMotion {
  Vec3 shift_mm;
  Vec3 degrees;

  /// Of the rigid part of `map`.
  static RigidMotion of(const Affine& map, const Vec3& about);
  /// The framewise displacement of Power et al. (2012): shifts, and turns on a sphere of 50 mm.
  double distance_mm(const RigidMotion& other) const;
};

struct CorrectedFrame {
  /// NaN without a linear stage, which is what measures it.
  RigidMotion motion;
  double framewise_mm = 0;
  /// Against that mean. A frame that has failed was left where its neighbour is.
  Scores scores;
};

struct Confound;

/// What a report shows of a series.
struct SeriesSummary {
  const std::vector<CorrectedFrame>& frames;
  const std::vector<Confound>& confounds;
  /// The frame that lay furthest from its place. It is the moving scan, and the mean the fixed one.
  int furthest;
  Pair pair;
  Transform transform;
};

struct SeriesHooks {
  std::function<void(int done, int frames)> on_progress;
  std::function<void(const std::filesystem::path&, const SeriesSummary&)> write_report;
};

/// Writes the corrected series, its mean, its tables, its report and a folder for each frame's
/// transform, all or nothing.
std::vector<CorrectedFrame> correct_series(const SeriesRequest& request, Device& device,
                                           const SeriesHooks& hooks);

/// Each frame through `transform` and then its own motion, which correct_series() wrote into
/// `motion`, with one interpolation. `name` is the series' file.
Image warp_series(const Image& series, const std::filesystem::path& name,
                  const std::filesystem::path& motion, const Transform& transform, const Grid& grid,
                  const WarpOptions& options);

}  // namespace voxwarp
