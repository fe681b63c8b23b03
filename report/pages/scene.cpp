#include "report/pages/scene.h"

#include <fmt/ranges.h>
#include <yaml-cpp/binary.h>
#include <zlib.h>

#include <algorithm>

#include "core/error.h"
#include "data/transform/grid_transform.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

std::string base64_of(const void* bytes, std::size_t count) {
  return YAML::EncodeBase64(static_cast<const unsigned char*>(bytes), count);
}

std::string size_json(Extent extent, int channels) {
  return fmt::format(R"("size":[{},{},{}],"channels":{})", extent.i, extent.j, extent.k, channels);
}

std::string list_json(const Vec3& numbers) {
  return fmt::format("[{:.5g},{:.5g},{:.5g}]", numbers.x, numbers.y, numbers.z);
}

template <class Number>
std::string deflated_json(const std::vector<Number>& values, Extent extent, int channels = 1) {
  const uLong bytes = values.size() * sizeof(Number);
  uLongf size = compressBound(bytes);
  std::vector<Bytef> packed(size);
  expect(compress2(packed.data(), &size, reinterpret_cast<const Bytef*>(values.data()), bytes, 4) ==
             Z_OK,
         "zlib failed on {} bytes", bytes);
  return fmt::format(R"({},"bytes":{},"deflated":"{}")", size_json(extent, channels),
                     sizeof(Number), base64_of(packed.data(), size));
}

/// As one JPEG with the slices in columns, unless it is so small that JPEG's blocks would show.
std::string picture_json(const std::vector<std::uint8_t>& levels, Extent extent, int channels) {
  constexpr int kSmallestSide = 64;
  constexpr int kTallest = 8000;
  if (std::max({extent.i, extent.j, extent.k}) <= kSmallestSide)
    return deflated_json(levels, extent, channels);
  const int rows = std::clamp(kTallest / extent.j, 1, extent.k);
  Picture sheet =
      blank_picture(extent.i * ((extent.k + rows - 1) / rows), extent.j * rows, channels);
  const Index each = extent.stride(2) * channels;
  for (int k = 0; k < extent.k; ++k) {
    paste(sheet, {extent.i, extent.j, channels, {&levels[k * each], &levels[k * each] + each}},
          k / rows * extent.i, k % rows * extent.j);
  }
  const std::string jpeg = encode_jpeg(sheet, 80);
  return fmt::format(R"({},"rows":{},"jpeg":"{}")", size_json(extent, channels), rows,
                     base64_of(jpeg.data(), jpeg.size()));
}

/// How a scan's values are stored in a byte, and which of them are black and white at first.
class Tones {
 public:
  explicit Tones(const Image& image) : window_(display_range(image)) {
    is_ct_ = looks_like_ct(window_.low);
    if (window_.high <= window_.low)
      window_.high = window_.low + std::max(std::abs(window_.low), 1.F);
    knots_ = {{window_.low, 0}, {std::lerp(window_.low, window_.high, 1.2F), 255}};
    if (!is_ct_) return;
    // Most of the levels go to soft tissue.
    knots_ = {{-1024, 0}, {-200, 64}, {300, 216}, {1500, 255}};
    const Image sample = resample(image, {}, coarsened(image.grid, 32), {Interpolation::nearest});
    const auto count = [&](float low, float high) {
      return std::ranges::count_if(sample.values, [&](float v) { return v > low && v < high; });
    };
    const bool has_lungs = 4 * count(-930, -500) > count(-500, HUGE_VALF);
    window_ = has_lungs ? ValueRange{-1100, 300} : ValueRange{-160, 240};
  }

  std::uint8_t level(float value) const {
    std::size_t n = 1;
    while (n + 1 < knots_.size() && value > knots_[n][0]) ++n;
    const auto [low, first] = knots_[n - 1];
    const auto [high, last] = knots_[n];
    const float share = std::clamp((value - low) / (high - low), 0.0F, 1.0F);
    return static_cast<std::uint8_t>(first + 0.5F + share * (last - first));
  }

  float lowest() const { return knots_[0][0]; }

  std::string json() const {
    return fmt::format(R"("isCt":{},"window":[{},{}],"knots":{})", is_ct_, window_.low,
                       window_.high, knots_);
  }

 private:
  ValueRange window_;
  bool is_ct_;
  std::vector<std::array<float, 2>> knots_;
};

Grid with_at_most(const Grid& grid, double voxels) {
  int side = std::min(std::max({grid.extent.i, grid.extent.j, grid.extent.k}), 4000);
  while (static_cast<double>(coarsened(grid, side).extent.voxels()) > voxels) --side;
  return coarsened(grid, side);
}

}  // namespace

void Scene::add_scan(const std::string& name, const Image& image, const Transform& transform,
                     bool is_colour) {
  layers_.emplace_back(
      name, [&image, transform, is_colour, tones = Tones(image)](const Grid& grid) {
        const int channels = is_colour ? 3 : 1;
        const Image placed =
            resample(image, transform, grid, {.fill = is_colour ? 255 : tones.lowest()});
        std::vector<std::uint8_t> levels(grid.extent.voxels() * channels);
        const std::size_t stride = placed.channels / channels;
        for (std::size_t n = 0; n < levels.size(); ++n)
          levels[n] = is_colour ? grey_level(placed.values[n], {0, 255})
                                : tones.level(placed.values[n * stride]);
        return picture_json(levels, grid.extent, channels) + "," +
               (is_colour ? R"("window":[0,255],"knots":[[0,0],[255,255]])" : tones.json());
      });
}

void Scene::add_label(const std::string& name, const Image& label, const Transform& transform) {
  layers_.emplace_back(name, [&label, transform](const Grid& grid) {
    const Image map = shown_label(label, transform, grid);
    const std::vector<LabelId> ids = label_ids(map);
    std::vector<std::uint16_t> places(map.values.size());
    for (std::size_t n = 0; n < places.size(); ++n) {
      if (map.values[n] == 0) continue;
      places[n] =
          n > 0 && map.values[n] == map.values[n - 1]
              ? places[n - 1]
              : static_cast<std::uint16_t>(std::ranges::lower_bound(ids, map.id_of(map.values[n])) -
                                           ids.begin() + 1);
    }
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const LabelId id : ids) names.push_back(std::to_string(id - (label.channels > 1 ? 1 : 0)));
    return fmt::format(
        R"({},"ids":{})",
        ids.size() > 255
            ? deflated_json(places, grid.extent)
            : deflated_json(std::vector<std::uint8_t>(places.begin(), places.end()), grid.extent),
        names);
  });
}

void Scene::add_map(const std::string& name, const Image& tissue,
                    std::function<double(const Vec3&)> share_at) {
  layers_.emplace_back(
      name, [&tissue, share_at = std::move(share_at), frame = frame_](const Grid& fine) {
        constexpr int kFirstShade = 2;
        constexpr int kShades = 41;
        const Grid grid =
            with_at_most(fine, std::max(static_cast<double>(fine.extent.voxels()) / 6, 6000.0));
        const Image values = resample(tissue, {}, grid, {.fill = -HUGE_VALF});
        std::vector<std::uint8_t> shades(grid.extent.voxels());
        for_each_row(grid.extent, [&](int j, int k) {
          for (int i = 0; i < grid.extent.i; ++i) {
            if (!frame.is_tissue(values.at(i, j, k))) continue;
            const double share = share_at(grid.voxel_to_lps(Vec3::of(i, j, k)));
            if (std::isnan(share)) continue;
            shades[grid.extent.offset(i, j, k)] = static_cast<std::uint8_t>(
                share < 0 ? 1 : kFirstShade + std::lround(std::min(share, 1.0) * (kShades - 1)));
          }
        });
        return fmt::format(R"({},"shades":{})", deflated_json(shades, grid.extent), kShades);
      });
}

void Scene::add_lattice(const Transform& bend) {
  layers_.emplace_back("lattice", [bend, frame = frame_](const Grid& fine) {
    constexpr double kMostLines = 28;
    const Vec3 all_mm = frame.size_mm();
    const double apart_mm = std::max({all_mm.x, all_mm.y, all_mm.z}) / kMostLines;
    Extent nodes;
    for (int axis = 0; axis < 3; ++axis) {
      const double count = fine.extent[axis] * fine.spacing_mm()[axis] / apart_mm;
      nodes[axis] = fine.extent[axis] == 1 ? 1 : std::max(static_cast<int>(std::lround(count)), 2);
    }
    const Grid grid = resized(fine, nodes);
    std::vector<std::uint16_t> shifts(3 * nodes.voxels());
    for_each_row(nodes, [&](int j, int k) {
      for (int i = 0; i < nodes.i; ++i) {
        const Vec3 node = grid.voxel_to_lps(Vec3::of(i, j, k));
        const Vec3 shift = frame.share_at(bend(node)) - frame.share_at(node);
        for (int axis = 0; axis < 3; ++axis)
          shifts[3 * nodes.offset(i, j, k) + axis] = static_cast<std::uint16_t>(
              std::lround(2000 * (std::clamp(shift[axis], -10.0, 10.0) + 10)));
      }
    });
    return deflated_json(shifts, nodes, 3);
  });
}

void Scene::add_points(const std::string& name, const Points& lps) {
  constexpr std::size_t kMost = 2000;
  std::vector<std::string> places;
  for (std::size_t n = 0; n < lps.size(); n += (lps.size() + kMost - 1) / kMost)
    places.push_back(list_json(frame_.share_at(lps[n])));
  extras_ += fmt::format(R"(,"{}":[{}])", name, fmt::join(places, ","));
}

void Scene::add_number(const std::string& name, double value) {
  extras_ += fmt::format(R"(,"{}":{:.3g})", name, value);
}

std::string Scene::json(Detail detail) const {
  const std::vector<ViewAxes> views = frame_.views();
  if (detail == Detail::slices) {
    std::vector<std::string> blocks;
    blocks.reserve(views.size());
    for (const ViewAxes& axes : views)
      blocks.push_back(
          block_json(coarsened(frame_.slice(axes), views.size() > 1 ? 128 : 256), axes));
    return with_blocks(blocks, false);
  }
  // JPEG does best within the slices that were acquired.
  const ViewAxes axes = std::ranges::max(views, {}, [&](const ViewAxes& own) {
    return std::round(10 * frame_.grid().spacing_mm()[own[2]]);
  });
  for (double voxels = views.size() > 1 ? 2.5e6 : 1.5e6;;) {
    const Grid grid = with_at_most(frame_.block(axes), voxels);
    std::string all = with_blocks({block_json(grid, axes)}, views.size() > 1);
    if (all.size() <= kMostSceneBytes) return all;
    voxels = 0.85 * static_cast<double>(grid.extent.voxels() * kMostSceneBytes) /
             static_cast<double>(all.size());
  }
}

std::string Scene::block_json(const Grid& grid, const ViewAxes& axes) const {
  std::vector<std::string> layers;
  layers.reserve(layers_.size());
  for (const auto& [name, layer] : layers_)
    layers.push_back(fmt::format(R"("{}":{{{}}})", name, layer(grid)));
  return fmt::format(R"({{"axes":{},"layers":{{{}}}}})", axes, fmt::join(layers, ","));
}

std::string Scene::with_blocks(const std::vector<std::string>& blocks, bool scrolls) const {
  return fmt::format(
      R"({{"mm":{},"focus":{},"interest":{:.3g},"hasSides":{},"scrolls":{}{},"blocks":[{}]}})",
      list_json(frame_.size_mm()), list_json(frame_.focus()), frame_.share_of_interest(),
      has_sides_, scrolls, extras_, fmt::join(blocks, ","));
}

}  // namespace voxwarp
