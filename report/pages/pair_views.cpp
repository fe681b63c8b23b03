#include "report/pages/pair_views.h"

#include <fmt/ranges.h>
#include <yaml-cpp/binary.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "data/geometry/grid.h"
#include "data/metrics/metrics.h"
#include "data/statistics.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

/// A slice of a grid whose axes run to the patient's left, back and feet.
struct View {
  std::string_view name;
  /// The grid's axes that run to the right of the picture, down it, and through it.
  std::array<int, 3> axes;
  /// The patient's side at the picture's left, right, top and bottom, as radiologists view them.
  std::string_view sides;
};

constexpr Orientation kLeftBackFeet{.reversed = {false, false, true}};
constexpr std::array<View, 3> kViews{{{"axial", {0, 1, 2}, "RLAP"},
                                      {"coronal", {0, 2, 1}, "RLSI"},
                                      {"sagittal", {1, 2, 0}, "APSI"}}};

/// `label` through `transform` on `grid`, as a label map: a stack gives 1 + the position of its
/// highest mask, where that reaches a half.
std::optional<Image> shown_label(const std::optional<Image>& label, const Transform& transform,
                                 const Grid& grid) {
  if (!label) return {};
  const Image placed = resample(*label, transform, grid, {Interpolation::nearest});
  Image map = Image::filled(grid);
  auto masks = placed.values.begin();
  for (float& id : map.values) {
    const auto highest = std::max_element(masks, masks + placed.channels);
    id = std::round(*highest);
    if (placed.channels > 1 && id > 0) id = static_cast<float>(highest - masks + 1);
    masks += placed.channels;
  }
  return map;
}

std::optional<Image> label_after(const Pair& pair, const Registration& registration,
                                 const Grid& grid) {
  return registration.transform ? shown_label(pair.moving.label, *registration.transform, grid)
                                : shown_label(registration.warped_label, {}, grid);
}

/// For each axis of `grid`, the slice to show.
Extent choose_slices(const Pair& pair, const Registration& registration, const Grid& grid) {
  Extent slices{grid.extent.i / 2, grid.extent.j / 2, grid.extent.k / 2};
  const std::optional<Image> label = pair.fixed.label
                                         ? shown_label(pair.fixed.label, {}, coarsened(grid, 64))
                                         : label_after(pair, registration, coarsened(grid, 64));
  for (int axis = 0; axis < 3 && !pair.fixed.points_lps.empty(); ++axis) {
    const double middle = median_of(pair.fixed.points_lps,
                                    [&](const Vec3& at) { return grid.lps_to_voxel()(at)[axis]; });
    slices[axis] = static_cast<int>(std::lround(std::clamp(middle, 0.0, grid.extent[axis] - 1.0)));
  }
  if (!label) return slices;
  const Extent coarse = label->extent();
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<int> areas(coarse[axis]);
    for (Index voxel = 0; voxel < coarse.voxels(); ++voxel) {
      if (label->values[voxel] != 0) ++areas[voxel / coarse.stride(axis) % coarse[axis]];
    }
    const auto largest = std::ranges::max_element(areas);
    if (*largest == 0) break;
    slices[axis] = static_cast<int>((2 * (largest - areas.begin()) + 1) * grid.extent[axis] /
                                    (2 * coarse[axis]));
  }
  return slices;
}

/// `depth` slices from `first` on, with i across the picture and j down it.
Grid slab_of(const Grid& grid, const View& view, int first, int depth) {
  Grid slab{{grid.extent[view.axes[0]], grid.extent[view.axes[1]], depth}};
  for (int n = 0; n < 3; ++n) {
    slab.voxel_to_lps.linear.columns[n] = grid.voxel_to_lps.linear.columns[view.axes[n]];
  }
  slab.voxel_to_lps.offset = grid.voxel_to_lps.offset + first * slab.voxel_to_lps.linear.columns[2];
  return slab;
}

std::string data_url(const Picture& picture) {
  // JPEG's blocks would show in a small picture, which the browser enlarges.
  constexpr int kMostPngPixels = 80 * 80;
  const bool is_png = picture.width * picture.height <= kMostPngPixels;
  const std::string bytes = is_png ? encode_png(picture) : encode_jpeg(picture, 82);
  return fmt::format(
      "\"data:image/{};base64,{}\"", is_png ? "png" : "jpeg",
      YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()));
}

Picture drawn(const Image& image, const Transform& transform, const Grid& grid, ValueRange range) {
  const Image plane = resample(image, transform, grid, {.fill = range.low}).channel(0);
  Picture picture = blank_picture(grid.extent.i, grid.extent.j);
  std::ranges::transform(plane.values, picture.pixels.begin(),
                         [&](float value) { return tissue_grey_level(value, range); });
  return picture;
}

std::string image_json(const Image& image, const std::optional<Transform>& transform,
                       const Grid& grid, ValueRange range) {
  return transform ? data_url(drawn(image, *transform, grid, range)) : "null";
}

bool is_edge_on(const View& view, const Grid& grid) {
  return thin_axis(grid) && std::min(grid.extent[view.axes[0]], grid.extent[view.axes[1]]) == 1;
}

std::string label_json(const std::optional<Image>& plane) {
  if (!plane) return "null";
  std::vector<long> runs;
  for (const float value : plane->values) {
    const long id = std::lround(value);
    if (runs.empty() || runs[runs.size() - 2] != id) runs.insert(runs.end(), {id, 0});
    ++runs.back();
  }
  return fmt::format("[{}]", fmt::join(runs, ","));
}

/// The scale in report.css: blue at a half, white at 1, red at 2, and black where it folds.
std::array<std::uint8_t, 3> jacobian_colour(float determinant) {
  if (!(determinant > 0)) return {};
  constexpr std::array<float, 3> kBlue{33, 102, 172};
  constexpr std::array<float, 3> kRed{178, 24, 43};
  const float share = std::min(std::abs(std::log2(determinant)), 1.0F);
  std::array<std::uint8_t, 3> colour{};
  for (int c = 0; c < 3; ++c) {
    colour[c] =
        static_cast<std::uint8_t>(std::lerp(247.0F, (determinant < 1 ? kBlue : kRed)[c], share));
  }
  return colour;
}

std::string jacobian_json(const Image& slab_field, int slice) {
  const Image determinants = jacobian_determinants(slab_field);
  const Extent extent = determinants.extent();
  Picture picture = blank_picture(extent.i, extent.j, 3);
  for (Index pixel = 0; pixel < extent.stride(2); ++pixel) {
    std::ranges::copy(jacobian_colour(determinants.values[slice * extent.stride(2) + pixel]),
                      &picture.pixels[3 * pixel]);
  }
  return data_url(picture);
}

std::string lattice_json(const Transform& start, const Transform& transform, const Grid& plane,
                         Vec3 size_mm) {
  constexpr int kMostLines = 24;
  const auto lines = [&](double mm) {
    return std::max(static_cast<int>(std::lround(kMostLines * mm / std::max(size_mm.x, size_mm.y))),
                    2);
  };
  const Grid nodes = resized(plane, {lines(size_mm.x), lines(size_mm.y), 1});
  const Transform node_to_node = Transform(nodes.voxel_to_lps)
                                     .then(transform)
                                     .then(start.inverse())
                                     .then(Transform(nodes.lps_to_voxel()));
  std::vector<long> shifts;
  for (int j = 0; j < nodes.extent.j; ++j) {
    for (int i = 0; i < nodes.extent.i; ++i) {
      const Vec3 node = Vec3::of(i, j, 0);
      const Vec3 shift = node_to_node(node) - node;
      shifts.insert(shifts.end(), {std::lround(50 * shift.x), std::lround(50 * shift.y)});
    }
  }
  return fmt::format(R"({{"columns":{},"rows":{},"shifts":[{}]}})", nodes.extent.i, nodes.extent.j,
                     fmt::join(shifts, ","));
}

/// The fixed points, and where the moving ones lie in the fixed scan before and after.
struct Landmarks {
  Landmarks(const Pair& pair, const Registration& registration) {
    if (pair.fixed.points_lps.empty() || !registration.transform) return;
    fixed = pair.fixed.points_lps;
    before = registration.start.inverse()(pair.moving.points_lps);
    after = registration.transform->inverse()(pair.moving.points_lps);
  }

  /// Those nearest to the plane, as seen along its normal.
  std::string json(const Grid& plane) const {
    constexpr std::size_t kMost = 16;
    const Affine to_pixel = Affine::translation({0.5, 0.5, 0}) * plane.lps_to_voxel();
    std::vector<std::size_t> nearest(fixed.size());
    std::iota(nearest.begin(), nearest.end(), 0);
    std::ranges::stable_sort(nearest, {},
                             [&](std::size_t n) { return std::abs(to_pixel(fixed[n]).z); });
    nearest.resize(std::min(nearest.size(), kMost));
    std::vector<std::string> rows;
    for (const std::size_t n : nearest) {
      const auto at = [&](const Points& points) {
        return fmt::format("[{:.1f},{:.1f}]", to_pixel(points[n]).x, to_pixel(points[n]).y);
      };
      rows.push_back(fmt::format(R"({{"fixed":{},"before":{},"after":{}}})", at(fixed), at(before),
                                 at(after)));
    }
    return rows.empty() ? "" : fmt::format(R"(,"points":[{}])", fmt::join(rows, ","));
  }

  Points fixed;
  Points before;
  Points after;
};

}  // namespace

Picture pair_picture(const Pair& pair, const Registration& registration) {
  constexpr int kMostPixels = 240;
  const Grid grid = reoriented(nearest_orthogonal(pair.fixed.image.grid), kLeftBackFeet);
  const Extent slices = choose_slices(pair, registration, grid);
  const Vec3 size_mm = Matrix3::diagonal(grid.spacing_mm()) * Vec3::of(grid.extent);
  const auto pixels = [&](int axis) {
    return std::max(1, static_cast<int>(kMostPixels * size_mm[axis] /
                                        std::max({size_mm.x, size_mm.y, size_mm.z})));
  };
  const ValueRange fixed_range = display_range(pair.fixed.image);
  const ValueRange moving_range = display_range(pair.moving.image);
  std::vector<Picture> pictures;
  for (const View& view : kViews) {
    if (is_edge_on(view, grid)) continue;
    const Grid plane = resized(slab_of(grid, view, slices[view.axes[2]], 1),
                               {pixels(view.axes[0]), pixels(view.axes[1]), 1});
    pictures.push_back(drawn(pair.fixed.image, {}, plane, fixed_range));
    pictures.push_back(drawn(pair.moving.image, registration.start, plane, moving_range));
    pictures.push_back(
        drawn(pair.moving.image, registration.transform.value(), plane, moving_range));
  }
  if (pictures.empty()) return blank_picture(1, 1);
  return tile(pictures, 3, {"fixed", "moving, before", "moving, after"});
}

std::string pair_views_json(const Pair& pair, const Registration& registration,
                            const ViewOptions& options) {
  const int most_pixels = options.is_one_of_many ? 160 : 320;
  const Grid grid = reoriented(nearest_orthogonal(pair.fixed.image.grid), kLeftBackFeet);
  const Extent slices = choose_slices(pair, registration, grid);
  const ValueRange fixed_range = display_range(pair.fixed.image);
  const ValueRange moving_range = display_range(pair.moving.image);

  std::vector<std::string> views;
  const Landmarks landmarks(pair, registration);
  for (const View& view : kViews) {
    if (is_edge_on(view, grid)) continue;
    const int slice = slices[view.axes[2]];
    const Grid plane = coarsened(slab_of(grid, view, slice, 1), most_pixels);
    const Vec3 size_mm = Matrix3::diagonal(plane.spacing_mm()) * Vec3::of(plane.extent);
    std::string json =
        fmt::format(R"({{"name":"{}","sides":"{}","pixels":[{},{}],"mm":[{:.5g},{:.5g}],)"
                    R"("images":{{"fixed":{},"before":{},"after":{}}},)"
                    R"("labels":{{"fixed":{},"before":{},"after":{}}})",
                    options.knows_anatomy ? view.name : "", options.knows_anatomy ? view.sides : "",
                    plane.extent.i, plane.extent.j, size_mm.x, size_mm.y,
                    image_json(pair.fixed.image, Transform(), plane, fixed_range),
                    image_json(pair.moving.image, registration.start, plane, moving_range),
                    image_json(pair.moving.image, registration.transform, plane, moving_range),
                    label_json(shown_label(pair.fixed.label, {}, plane)),
                    label_json(shown_label(pair.moving.label, registration.start, plane)),
                    label_json(label_after(pair, registration, plane)));
    if (const std::optional<Transform>& transform = registration.transform) {
      // The derivative through the slice needs its neighbours.
      const int first = std::max(slice - 1, 0);
      const int depth = std::min(slice + 2, grid.extent[view.axes[2]]) - first;
      const Grid slab = coarsened(slab_of(grid, view, first, depth), most_pixels);
      json += fmt::format(R"(,"jacobian":{},"lattice":{})",
                          jacobian_json(transform->as_field(slab), slice - first),
                          lattice_json(registration.start, *transform, plane, size_mm));
    }
    views.push_back(json + landmarks.json(plane) + "}");
  }
  return fmt::format("[{}]", fmt::join(views, ","));
}

}  // namespace voxwarp
