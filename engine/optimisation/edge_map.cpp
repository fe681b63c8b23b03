#include "engine/optimisation/edge_map.h"

#include <algorithm>
#include <cmath>

#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "core/random.h"
#include "engine/batches.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

/// Each channel, with NaN where it is not known.
std::vector<Image> thumbnails(const ScanBatch& scan, const Grid& grid, double spacing_mm) {
  const Grid small = at_spacing(grid, spacing_mm);
  const KnownMean mean(scan, [&](const Tensor& x) {
    return map_axes(x, "thumbnail " + to_string(small.extent), [&](int axis) {
      const int from = grid.extent[axis];
      const double sigma = std::max(0.8 * from / small.extent[axis], 0.5);
      return AxisMatrix::linear_resize(from, small.extent[axis]) *
             AxisMatrix::filter(from, gaussian_taps(sigma, static_cast<int>(2.5 * sigma)));
    });
  });
  // Joined, they take one wait for a GPU.
  const Image both = download_volume(join_channels(mean.share, mean.image), 0, small);
  const std::vector<float> shares = both.channel(0).values;
  const float least = 0.4F * std::ranges::max(shares);
  std::vector<Image> channels;
  for (int c = 1; c < both.channels; ++c) {
    Image& image = channels.emplace_back(both.channel(c));
    for (std::size_t n = 0; n < shares.size(); ++n) {
      if (!(shares[n] > least)) image.values[n] = NAN;
    }
  }
  return channels;
}

/// In each voxel axis, from the known neighbours.
Vec3 slopes_at(const Image& image, Extent at) {
  const Extent extent = image.extent();
  const float* own = &image.values[extent.offset(at.i, at.j, at.k)];
  Vec3 slopes;
  for (int axis = 0; axis < 3 && !std::isnan(*own); ++axis) {
    const Index stride = extent.stride(axis);
    const int before = at[axis] > 0 && !std::isnan(own[-stride]) ? 1 : 0;
    const int after = at[axis] + 1 < extent[axis] && !std::isnan(own[stride]) ? 1 : 0;
    slopes[axis] =
        (own[after * stride] - own[-before * stride]) / (before + after == 2 ? 2.0 : 1.0);
  }
  return slopes;
}

Extent voxel_at(Index offset, Extent extent) {
  return {static_cast<int>(offset % extent.i), static_cast<int>(offset / extent.i % extent.j),
          static_cast<int>(offset / extent.stride(2))};
}

}  // namespace

EdgeMap::EdgeMap(const ScanBatch& scan, const Grid& grid, double spacing_mm) {
  const std::vector<Image> channels = thumbnails(scan, grid, spacing_mm);
  grid_ = channels[0].grid;
  lps_to_voxel_ = grid_.lps_to_voxel();
  normals_.resize(grid_.extent.voxels());
  std::vector<bool> is_body(normals_.size());
  for (const Image& image : channels) add_channel(image, is_body);
  normals_.emplace_back();
  for (Index n = 0; n < grid_.extent.voxels(); ++n) {
    if (is_body[n])
      middle_ =
          middle_ + body_.emplace_back(grid_.voxel_to_lps(Vec3::of(voxel_at(n, grid_.extent))));
  }
  middle_ = (1 / static_cast<double>(std::max<std::size_t>(body_.size(), 1))) * middle_;
}

void EdgeMap::add_channel(const Image& image, std::vector<bool>& is_body) {
  float darkest = HUGE_VALF;
  float brightest = -HUGE_VALF;
  for (const float value : image.values) {
    darkest = std::fmin(darkest, value);
    brightest = std::fmax(brightest, value);
  }
  const Matrix3 to_world = lps_to_voxel_.linear.transposed();
  std::vector<Vec3> gradients;
  double steepness = 0;
  double count = 0;
  for (Index n = 0; n < grid_.extent.voxels(); ++n) {
    gradients.push_back(to_world * slopes_at(image, voxel_at(n, grid_.extent)));
    if (!(image.values[n] >= std::lerp(darkest, brightest, 0.1F))) continue;
    is_body[n] = true;
    steepness += length(gradients.back());
    ++count;
  }
  // Slopes well below the usual one are noise.
  const double weak = std::max(0.4 * steepness / std::max(count, 1.0), 1e-30);
  for (std::size_t n = 0; n < gradients.size(); ++n) {
    const Vec3 normal = (1 / std::hypot(length(gradients[n]), weak)) * gradients[n];
    if (dot(normal, normal) <= normals_[n][3]) continue;
    normals_[n] = {static_cast<float>(normal.x), static_cast<float>(normal.y),
                   static_cast<float>(normal.z), static_cast<float>(dot(normal, normal))};
  }
}

double EdgeMap::body_mm3() const {
  return static_cast<double>(body_.size()) * std::abs(grid_.voxel_to_lps.linear.determinant());
}

std::vector<EdgeMap::Edge> EdgeMap::sample(std::size_t count) const {
  std::vector<Edge> edges;
  for (Index n = 0; n < grid_.extent.voxels(); ++n) {
    const auto& [x, y, z, strength] = normals_[n];
    if (strength > 0.3F)
      edges.push_back({grid_.voxel_to_lps(Vec3::of(voxel_at(n, grid_.extent))), {x, y, z}});
  }
  RandomStream({.purpose = "edges"}).shuffle(edges);
  edges.resize(std::min(edges.size(), count));
  return edges;
}

EdgeMap::Probe::Probe(const EdgeMap& map, std::span<const Edge> edges, const Matrix3& turn,
                      int axes)
    : map_(map) {
  const auto narrow = [](const Vec3& v) {
    return Floats{static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z)};
  };
  // With the half, truncation gives the nearest voxel.
  const Affine to_voxel =
      Affine::translation(Vec3::all(0.5)) * map.lps_to_voxel_ * Affine{turn, {}};
  edges_.reserve(edges.size());
  for (const auto& [place, normal] : edges) {
    edges_.push_back({narrow(to_voxel(place)), narrow(turn * normal),
                      static_cast<float>(dot(normal, normal) / axes)});
  }
}

float EdgeMap::Probe::agreement(const Vec3& shift_lps) const {
  const Vec3 shift = map_.lps_to_voxel_.linear * shift_lps;
  const Extent extent = map_.grid_.extent;
  // Truncation rounds towards zero, so it is done on positive numbers.
  constexpr int kOffset = 4096;
  const Floats by{static_cast<float>(shift.x + kOffset), static_cast<float>(shift.y + kOffset),
                  static_cast<float>(shift.z + kOffset)};
  const Index nowhere = extent.voxels();
  float sum = 0;
  for (const auto& [voxel, normal, chance] : edges_) {
    const int i = static_cast<int>(voxel[0] + by[0]) - kOffset;
    const int j = static_cast<int>(voxel[1] + by[1]) - kOffset;
    const int k = static_cast<int>(voxel[2] + by[2]) - kOffset;
    // A branch here would often be mispredicted.
    const auto within = [](int at, int size) {
      return Index{static_cast<unsigned>(at) < static_cast<unsigned>(size)};
    };
    const Index is_inside = within(i, extent.i) & within(j, extent.j) & within(k, extent.k);
    const auto& met = map_.normals_[nowhere + is_inside * (extent.offset(i, j, k) - nowhere)];
    const float cosine = normal[0] * met[0] + normal[1] * met[1] + normal[2] * met[2];
    sum += cosine * cosine - chance * met[3];
  }
  return sum / static_cast<float>(edges_.size());
}

}  // namespace voxwarp
