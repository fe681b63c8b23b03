#include "report/pages/pair_views.h"

#include <algorithm>

#include "data/statistics.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

Frame frame_of(const Pair& pair, const Registration& registration) {
  const Scan& fixed = pair.fixed;
  if (fixed.label || !pair.moving.label || !registration.transform)
    return {fixed.image, fixed.label ? &*fixed.label : nullptr, fixed.points_lps};
  const Image carried =
      shown_label(*pair.moving.label, *registration.transform, coarsened(fixed.image.grid, 64));
  return {fixed.image, &carried, fixed.points_lps};
}

void add_deformation(Scene& scene, const Pair& pair, const Registration& registration) {
  const Transform& transform = registration.transform.value();
  const Transform linear = registration.linear              ? Transform(*registration.linear)
                           : registration.start.as_affine() ? registration.start
                                                            : Transform();
  const double ratio = linear.jacobian({}).determinant();
  scene.add_map("jacobian", pair.fixed.image, [transform, ratio](const Vec3& place) {
    const double own = transform.jacobian(place).determinant() / ratio;
    return own > 0 ? std::max((std::log2(own) + 1) / 2, 0.0) : -1;
  });
  scene.add_lattice(transform.then(linear.inverse()));
}

/// On a scale up to a round number that few places exceed.
void add_error(Scene& scene, const Image& fixed, const Image& error_mm) {
  const double most_mm = to_significant_digits(display_range(error_mm).high, 1);
  scene.add_number("mostErrorMm", most_mm);
  scene.add_map("error", fixed, [&error_mm, most_mm](const Vec3& place) {
    return value_near(error_mm, place) / most_mm;
  });
}

Picture drawn(const Image& image, const Transform& transform, const Grid& grid) {
  const ValueRange range = display_range(image);
  const Image plane = resample(image, transform, grid, {.fill = range.low}).channel(0);
  Picture picture = blank_picture(grid.extent.i, grid.extent.j);
  std::ranges::transform(plane.values, picture.pixels.begin(),
                         [&](float value) { return tissue_grey_level(value, range); });
  return picture;
}

}  // namespace

Scene scene_of(const Pair& pair, const Registration& registration, const ViewOptions& options) {
  const auto& [fixed, moving] = pair;
  Scene scene(frame_of(pair, registration), options.has_sides);
  const auto add_scan = [&](const char* name, const Scan& scan, const Image* colours,
                            const Transform& transform) {
    scene.add_scan(name, colours != nullptr ? *colours : scan.image, transform, colours != nullptr);
    if (scan.label) scene.add_label(std::string(name) + "Label", *scan.label, transform);
  };
  add_scan("fixed", fixed, options.fixed_colours, {});
  add_scan("before", moving, options.moving_colours, registration.start);
  if (!registration.transform) {
    if (registration.warped_label) scene.add_label("afterLabel", *registration.warped_label, {});
    return scene;
  }
  const Transform& transform = *registration.transform;
  add_scan("after", moving, options.moving_colours, transform);
  if (!transform.as_affine()) add_deformation(scene, pair, registration);
  if (registration.error_mm) add_error(scene, fixed.image, *registration.error_mm);
  if (!fixed.points_lps.empty()) {
    scene.add_points("fixedPoints", fixed.points_lps);
    scene.add_points("beforePoints", registration.start.inverse()(moving.points_lps));
    scene.add_points("afterPoints", transform.inverse()(moving.points_lps));
  }
  return scene;
}

Picture pair_picture(const Pair& pair, const Registration& registration) {
  constexpr int kMostPixels = 240;
  const Frame frame = frame_of(pair, registration);
  const Vec3 size_mm = frame.size_mm();
  const auto pixels = [&](int axis) {
    return std::max(1, static_cast<int>(kMostPixels * size_mm[axis] /
                                        std::max({size_mm.x, size_mm.y, size_mm.z})));
  };
  std::vector<Picture> pictures;
  for (const ViewAxes& axes : frame.views()) {
    const Grid plane = resized(frame.slice(axes), {pixels(axes[0]), pixels(axes[1]), 1});
    pictures.push_back(drawn(pair.fixed.image, {}, plane));
    pictures.push_back(drawn(pair.moving.image, registration.start, plane));
    pictures.push_back(drawn(pair.moving.image, registration.transform.value(), plane));
  }
  return tile(pictures, 3, {"fixed", "moving, before", "moving, after"});
}

}  // namespace voxwarp
