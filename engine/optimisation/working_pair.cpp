#include "engine/optimisation/working_pair.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/preprocess/placement.h"

namespace voxwarp {
namespace {

/// A scanner fills what lies outside its circle with one value far below air's.
bool has_padding(const Image& image) {
  const float lowest = value_range(image).low;
  return image.channels == 1 && lowest < kBelowAir &&
         100 * std::ranges::count(image.values, lowest) > std::ssize(image.values);
}

std::optional<Image> known_voxels(const Scan& scan, bool uses_mask) {
  const Image& image = scan.image;
  const bool is_padded = has_padding(image);
  uses_mask = uses_mask && scan.mask;
  if (!uses_mask && !is_padded) return std::nullopt;
  Image known = uses_mask ? resample(*scan.mask, {}, image.grid, {Interpolation::nearest})
                          : Image::filled(image.grid, 1);
  for (std::size_t n = 0; is_padded && n < known.values.size(); ++n) {
    if (image.values[n] < kBelowAir) known.values[n] = 0;
  }
  return known;
}

/// `image`'s voxels where `known` is not zero, in one row.
Image known_values(const Image& image, const Image& known) {
  Image row{.channels = image.channels};
  row.values.reserve(image.values.size());
  for (std::size_t n = 0; n < image.values.size(); ++n) {
    if (known.values[n / image.channels] != 0) row.values.push_back(image.values[n]);
  }
  row.grid.extent.i = static_cast<int>(row.values.size() / image.channels);
  return row;
}

/// `map`, after the least turn about the fixed scan's middle that makes the two planes parallel.
/// The middle then moves onto the moving scan's nearest slice, unless it lies among them already.
Affine plane_onto_plane(const Affine& map, const Grid& fixed, const Grid& moving) {
  const int axis = thin_axis(moving).value();
  const Vec3 from = slice_normal(fixed, thin_axis(fixed).value());
  Vec3 to = slice_normal(moving, axis);
  if (dot(from, to) < 0) to = -1 * to;
  const Vec3 hinge = cross(from, to);
  const Matrix3 turn = length(hinge) < 1e-9
                           ? Matrix3{}
                           : Matrix3::rotation(hinge, std::atan2(length(hinge), dot(from, to)));
  const Affine turned = map * Affine::about(fixed.centre_lps(), turn);
  const double above = dot(turned(fixed.centre_lps()) - moving.centre_lps(), to);
  const double reach = (moving.extent[axis] - 1) * moving.spacing_mm()[axis] / 2;
  return Affine::translation((std::abs(above) > reach ? -above : 0) * to) * turned;
}

}  // namespace

WorkingScan::WorkingScan(const Scan& scan, const IntensityScaling& intensity,
                         bool scales_beyond_mask)
    : scan_(scan) {
  set_known(known_voxels(scan, true));
  if (known_share_ == 0) {
    throw InputError(
        "the mask of {} includes none of its voxels\n  check that they belong together", scan.name);
  }
  const auto fit_to = [&](const std::optional<Image>& voxels) {
    return voxels ? fit_intensity_maps(known_values(scan.image, *voxels), intensity)
                  : fit_intensity_maps(scan.image, intensity);
  };
  intensities_ = scales_beyond_mask ? fit_to(known_voxels(scan, false)) : fit_to(known_);
}

void WorkingScan::set_known(std::optional<Image> known) {
  known_ = std::move(known);
  known_share_ = !known_ ? 1
                         : 1 - static_cast<double>(std::ranges::count(known_->values, 0.0F)) /
                                   static_cast<double>(known_->values.size());
}

void WorkingScan::set_missing(const std::optional<Image>& missing) {
  std::optional<Image> known = known_voxels(scan_, true);
  has_missing_ = missing.has_value();
  if (missing) {
    if (!known) known = Image::filled(grid(), 1);
    for (std::size_t n = 0; n < known->values.size(); ++n)
      known->values[n] *= 1 - missing->values[n];
  }
  set_known(std::move(known));
}

std::optional<Vec3> WorkingPair::plane_normal() const {
  const std::optional<int> axis = thin_axis(fixed.grid());
  if (!axis || !thin_axis(moving.grid())) return std::nullopt;
  return slice_normal(fixed.grid(), *axis);
}

Affine first_guess(const WorkingPair& pair, Alignment alignment) {
  const auto middle = [&](const WorkingScan& scan) {
    const Image& image = scan.scan().image;
    return alignment == Alignment::header ? Vec3{}
           : alignment == Alignment::mass
               ? centre_of_mass_lps(image, fit_intensity_maps(image, {})[0])
               : scan.grid().centre_lps();
  };
  const Affine shift = Affine::translation(middle(pair.moving) - middle(pair.fixed));
  return pair.plane_normal() ? plane_onto_plane(shift, pair.fixed.grid(), pair.moving.grid())
                             : shift;
}

}  // namespace voxwarp
