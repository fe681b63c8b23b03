#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/config/keys.h"
#include "core/random.h"
#include "data/preprocess/appearance.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// What augmentation does to one scan: network voxel p shows what lay at affine(p + u(p)). The
/// default changes nothing.
struct Distortion {
  Affine affine;
  /// u, on a grid whose world is the network's voxels.
  std::optional<Image> field;
  /// The power to which intensities are raised, as fractions of their range.
  double gamma = 1;
  /// Pairs of label ids that change places.
  std::vector<LabelId> swapped_ids;
  Appearance appearance;

  /// Adds normal displacements to u, on control points that are stretched over a grid of `shape`.
  void bend(Extent control_points, Extent shape, const Vec3& deviation, RandomStream& random);
  /// In network voxels.
  Transform transform() const;
};

/// Which sample of a run a training pair is. Its augmentation depends on nothing else.
struct SampleKey {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t position = 0;
};

/// The entries of train.preprocess.data_augmentation, whose keys docs/data.md explains. With
/// `shared`, both scans of a pair get the same random numbers.
namespace augment {

struct Affine {
  static constexpr std::string_view name = "affine";
  double scale = 0.1;
  bool shared = false;
  /// Moves as if the voxels were cubes of the same volume, so that thick slices tilt no further.
  bool isotropic = false;
  /// Blends no slice with the next. Along the grid's thickest axis nothing moves, but for a
  /// `shared` shift by one whole slice.
  bool in_plane = false;
};

struct Ddf {
  static constexpr std::string_view name = "ddf";
  double field_strength = 1;
  Extent low_res_size;
  bool shared = false;
  /// See Affine.
  bool isotropic = false;
  bool in_plane = false;
};

struct Flip {
  static constexpr std::string_view name = "flip";
  static constexpr bool shared = true;
  std::vector<int> axes;
  double probability = 0.5;
  /// Pairs of label ids, one pair after another, which change places in a mirror image.
  std::vector<LabelId> swap_labels;
};

struct Gamma {
  static constexpr std::string_view name = "gamma";
  double scale = 0.3;
  bool shared = false;
};

// These change only what the network sees: see Appearance.

struct Tissue {
  static constexpr std::string_view name = "tissue";
  double probability = 0.15;
  bool shared = false;
};

struct Contrast {
  static constexpr std::string_view name = "contrast";
  double probability = 0.8;
  bool shared = false;
};

struct Blur {
  static constexpr std::string_view name = "blur";
  double probability = 0.3;
  bool shared = false;
};

struct Bias {
  static constexpr std::string_view name = "bias";
  double scale = 0.3;
  bool shared = false;
};

struct Noise {
  static constexpr std::string_view name = "noise";
  double scale = 0.03;
  bool shared = false;
};

}  // namespace augment

using AugmentationStep =
    std::variant<augment::Affine, augment::Ddf, augment::Flip, augment::Gamma, augment::Tissue,
                 augment::Contrast, augment::Blur, augment::Bias, augment::Noise>;
using Augmentation = std::vector<AugmentationStep>;

/// Whether it changes only what the network sees.
inline bool is_of_appearance(const AugmentationStep& step) {
  return step.index() >= AugmentationStep(augment::Tissue{}).index();
}

/// The key data_augmentation of the section train.preprocess.
void describe(Keys& preprocess, Augmentation& augmentation);

enum class Side { moving, fixed };

Distortion draw_distortion(const Augmentation& augmentation, const SampleKey& sample, Side side,
                           const Grid& grid);

}  // namespace voxwarp
