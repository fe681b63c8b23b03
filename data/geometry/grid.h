#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/shape.h"
#include "voxwarp/geometry.h"

namespace voxwarp {

/// Converts between NIfTI's world axes (right, anterior, superior) and LPS, in either direction.
inline constexpr Affine kRasToLps{Matrix3::diagonal({-1, -1, 1}), {}};

/// Whether the extents are equal and no voxel is further than `tolerance_voxels` from its twin.
bool same_grid(const Grid& a, const Grid& b, double tolerance_voxels = 1e-3);

/// Whether the axes are at right angles, up to the rounding of a header.
bool is_orthogonal(const Grid& grid);

/// `grid` itself if its axes are at right angles. Otherwise the closest grid whose axes are, with
/// the same extent, spacing and centre; ITK opens no other kind.
Grid nearest_orthogonal(const Grid& grid);

/// The turn, or the mirror image, that is closest to `matrix`.
Matrix3 orthogonal_factor(Matrix3 matrix);

/// Sets its `world` and `pixdim_ratio`, from a header's sform_code and pixdim.
void note_nifti_header(Grid& grid, int code, const Vec3& pixdim_mm);

double volume_mm3(const Grid& grid);

/// The axis along which a scan is a slice, or a slab of up to three, if it has one.
std::optional<int> thin_axis(const Grid& grid);
/// The unit vector at right angles to the slices along `axis`.
Vec3 slice_normal(const Grid& grid, int axis);

/// Another extent over the same block of space, with half-voxel centres.
Grid resized(const Grid& grid, Extent extent);

/// About the same middle and along the same axes, with as many voxels of `spacing_mm` as come
/// closest to its size. An InputError if no file could hold them.
Grid with_spacing(const Grid& grid, const Vec3& spacing_mm);
/// resized(), with no more than `most` voxels along any axis.
Grid coarsened(const Grid& grid, int most);

/// "35x51x33 voxels of 1 x 1 x 2.5 mm, RAS"
std::string to_string(const Grid& grid);

/// The anatomical direction in which each voxel index grows, as nibabel names it: in RAS, i grows
/// to the right, j to the front and k upward.
struct Orientation {
  /// The LPS axis that each of i, j and k runs along, and whether it runs against it.
  std::array<int, 3> lps_axis = {0, 1, 2};
  std::array<bool, 3> reversed = {};

  bool operator==(const Orientation&) const = default;
};

/// From three letters in either case; nothing unless they name three different axes.
std::optional<Orientation> parse_orientation(std::string_view letters);
std::string to_string(const Orientation& orientation);

/// The closest one, for an oblique grid. It does not depend on the order of the grid's axes.
Orientation orientation_of(const Grid& grid);

/// The same voxels, with axes permuted and flipped to have `orientation`.
Grid reoriented(const Grid& grid, const Orientation& orientation);

/// The axis along which the voxels are clearly the longest, if there is one.
std::optional<int> thick_axis(const Vec3& spacing_mm);

/// Thick slices that are tilted by about 45 degrees, as a heart's are, would lie along one axis in
/// some scans and along another in the rest. This keeps them along `slice_axis`, by a quarter turn,
/// unless they are over 70 degrees from it.
Grid reoriented(const Grid& grid, const Orientation& orientation, std::optional<int> slice_axis);

}  // namespace voxwarp
