#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "core/config/keys.h"
#include "data/geometry/grid.h"
#include "data/volume.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// How an image's values are brought to the network's range (dataset.intensity).
struct IntensityScaling {
  enum class Kind { minmax, symmetric, zscore, percentiles, window, foreground, robust };

  Kind kind = Kind::minmax;
  /// The percentiles, or the ends of the window, that become 0 and 1.
  double low = 0;
  double high = 0;

  static constexpr IntensityScaling usual_percentiles() { return {Kind::percentiles, 0.5, 99.5}; }

  /// The range of the scaled values. For zscore, which has no bounds, three standard deviations.
  ValueRange range() const;

  bool operator==(const IntensityScaling&) const = default;
};

/// The key `intensity` of `section`: a name, or a map with the name and the ends.
void describe_intensity(Keys& section, IntensityScaling& scaling);

/// The scaling worked out for one channel of one image.
struct IntensityMap {
  float origin = 0;
  float width = 1;
  /// What `origin` becomes.
  float shift = 0;
  /// The results are clipped to this. Its low end also fills the space around the image.
  ValueRange bounds;

  float operator()(float value) const {
    return std::min(std::max((value - origin) / width + shift, bounds.low), bounds.high);
  }
};

/// One for each channel.
std::vector<IntensityMap> fit_intensity_maps(const Image& image, const IntensityScaling& scaling);
Image scaled_by(const std::vector<IntensityMap>& maps, Image image);

enum class Fit { resize, crop_or_pad, crop_to_mask };

/// An affine registration before the network: of each pair, or of each scan to a template.
enum class Prealignment { none, pairwise, to_template };

enum class LabelKind {
  /// A placed label holds 0 for the background and n + 1 for label_ids[n].
  classes,
  /// A placed label is one soft mask with values in [0, 1].
  masks,
};

/// The span of the training images, against which a new one is compared.
struct TrainingRanges {
  /// Of the cube root of a voxel's volume, and of the whole image's.
  ValueRange voxel_mm;
  ValueRange size_mm;
  /// Of the difference between an image's highest and lowest value.
  ValueRange contrast;

  /// The span of one image.
  static TrainingRanges of(const Image& image);
  void include(const TrainingRanges& other);
};

/// Everything that decides what the network sees of a pair. The optional members default to what
/// the training data holds: open_dataset fills them in.
struct Preprocessing {
  Extent moving_shape;
  Extent fixed_shape;
  Fit fit = Fit::resize;
  /// dataset.align gives one of these two, unless the fit is resize.
  Alignment first_guess = Alignment::centre;
  Prealignment prealignment = Prealignment::none;
  /// Whether a prealignment begins with a pose search.
  bool searches_pose = true;
  /// The image loss of a prealignment.
  std::string align_loss = "lncc";
  /// For Prealignment::to_template. It is kept in a checkpoint rather than a config; see
  /// engine/groups/network_template.h.
  std::shared_ptr<const Image> template_image;
  /// Keeps the axes of each file, whatever `orientation` is.
  bool as_stored = false;
  /// Without one, a pair takes that of its fixed image. So does `spacing_mm`.
  std::optional<Orientation> orientation;
  std::optional<Vec3> spacing_mm;
  /// The network's axis across the slices of an oblique stack: see reoriented().
  std::optional<int> slice_axis;
  /// Around the mask's box, when crop_to_mask has no spacing and so stretches that over the grid.
  double mask_margin_mm = 5;
  /// Of each scan.
  int channels = 1;
  IntensityScaling intensity;
  std::optional<LabelKind> label_kind;
  std::vector<LabelId> label_ids;
  std::optional<TrainingRanges> training_ranges;

  /// The foreground classes of a placed label: 1 for masks, and 0 if there are no labels.
  int classes() const {
    return label_kind == LabelKind::masks ? 1 : static_cast<int>(label_ids.size());
  }
};

/// A scan's grid with its axes in the network's order.
Grid along_network_axes(const Grid& grid, const Preprocessing& preprocessing);

/// The keys of the section `dataset` that Preprocessing holds, other than the shapes and channels.
void describe(Keys& dataset, Preprocessing& preprocessing);

}  // namespace voxwarp
