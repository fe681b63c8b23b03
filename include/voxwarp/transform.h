// Where each point of the fixed scan lies in the moving scan.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "voxwarp/image.h"
#include "voxwarp/runtime.h"

namespace voxwarp {

/// What a first guess lays on each other: the middles of the scans' grids, their worlds as the
/// headers give them, or their centres of mass.
enum class Alignment { centre, header, mass };

/// What a displacement field holds from half a voxel beyond its outermost centres on.
enum class Beyond {
  /// No displacement, as in ITK.
  zero,
  /// The nearest displacement, which keeps the transform continuous.
  nearest,
};

struct Chain;

/// A chain of linear maps, displacement fields and velocity fields that takes fixed points to
/// moving points, in LPS millimetres. It never changes, so copies share their fields and any thread
/// may use one.
class Transform {
 public:
  /// The identity.
  Transform() = default;
  explicit Transform(const Affine& map);

  /// x + u(x), where `lps_mm` has the three channels of u and is interpolated linearly.
  static Transform displacement(Image lps_mm, Beyond beyond = Beyond::zero);
  /// Where a point is after unit time in a stationary velocity field, which goes on beyond its
  /// grid. It is integrated on that grid, by this many squarings.
  static Transform velocity(Image lps_mm, int squarings = 7);

  /// This, and then `next`.
  Transform then(const Transform& next) const;
  /// Exact for a linear map, and within 0.001 voxel wherever a field does not fold.
  Transform inverse() const;

  Vec3 operator()(const Vec3& point) const;
  Points operator()(const Points& points) const;
  /// The derivative at a point.
  Matrix3 jacobian(const Vec3& point) const;

  /// The one map that it is, if it holds no field.
  std::optional<Affine> as_affine() const;
  /// Its displacement at each voxel of `grid`, as three channels. ITK cannot hold a sheared grid,
  /// so that gives way to the nearest orthogonal one. Without a device, it uses the CPU.
  Image as_field(const Grid& grid, Device* device = nullptr) const;

 private:
  friend struct Chain;
  std::shared_ptr<const Chain> chain_;
};

enum class Interpolation {
  linear,
  nearest,
  /// A cubic B-spline through the voxels, as in ITK.
  cubic,
  /// The id that weighs most among the eight nearest voxels, which keeps a label's edges smooth.
  label,
};

struct ResampleOptions {
  Interpolation interpolation = Interpolation::linear;
  /// For the space beyond the image, which as in ITK reaches half a voxel past its outermost
  /// centres.
  float fill = 0;
  /// Without one, the CPU.
  Device* device = nullptr;
};

/// Every channel of `image` at transform(x), for each voxel x of `grid`. It is interpolated once,
/// however long the chain.
Image resample(const Image& image, const Transform& transform, const Grid& grid,
               const ResampleOptions& options = {});

struct WarpOptions {
  /// By default `nearest` for what looks like a label map, and otherwise `linear`.
  std::optional<Interpolation> interpolation;
  /// By default air (-1000) for a CT, and otherwise 0.
  std::optional<float> fill;
  /// Without one, the CPU.
  Device* device = nullptr;
};

/// What `voxwarp warp` does, which is `resample` with more care. The fill also goes where a field
/// that is zero beyond its grid says nothing. Along an axis where the voxels of `grid` are over
/// twice as far apart as the image's, `linear` and `cubic` smooth it first, so that it cannot
/// alias.
Image warp_image(const Image& image, const Transform& transform, const Grid& grid,
                 const WarpOptions& options = {});

/// A matrix or a field in a file that says which convention it follows: ITK's and ANTs', an .lta,
/// or a field of FSL's or NiftyReg's that needs no other image.
Transform read_transform(const std::filesystem::path& path);
/// Writes a linear map as ITK's .tfm, .txt, .mat or .h5.
void write_transform(const std::filesystem::path& path, const Affine& map);
/// Writes transform.as_field(grid) as .nii, .nii.gz, .nrrd or .mha, which ITK reads.
void write_transform(const std::filesystem::path& path, const Transform& transform,
                     const Grid& grid);

}  // namespace voxwarp
