#include "engine/batches.h"

#include <algorithm>
#include <vector>

#include "core/error.h"

namespace voxwarp {
namespace {

using Pairs = std::span<const PlacedPair>;
using Side = PlacedScan PlacedPair::*;

/// `volume_of` gives null for a scan that has none; that sample is filled with `neutral`.
template <class VolumeOf>
Tensor upload_volumes(Device& device, Pairs pairs, Side side, const VolumeOf& volume_of,
                      float neutral, int channels = 1) {
  const Shape shape{static_cast<int>(pairs.size()), (pairs[0].*side).image.extent(), channels};
  Tensor batch = Tensor::uninitialised(device, shape);
  for (int n = 0; n < shape.batch; ++n) {
    if (const Image* volume = volume_of(pairs[n].*side)) {
      batch.sample(n).upload<float>(volume->values);
    } else {
      batch.sample(n).upload<float>(std::vector<float>(shape.sample_elements(), neutral));
    }
  }
  return batch;
}

int matched_points(const PlacedPair& pair) {
  return static_cast<int>(std::min(pair.moving.points.size(), pair.fixed.points.size()));
}

void upload_side_points(Device& device, Pairs pairs, Side side, ScanBatch& batch) {
  int most = 1;
  for (const PlacedPair& pair : pairs) most = std::max(most, matched_points(pair));
  const Shape row{static_cast<int>(pairs.size()), {most, 1, 1}, 1};
  std::vector<float> vectors(row.elements() * 3);
  std::vector<float> present(row.elements());
  for (int n = 0; n < row.batch; ++n) {
    for (int p = 0; p < matched_points(pairs[n]); ++p) {
      const Vec3 vector = (pairs[n].*side).points[p] - Vec3::of(p, 0, 0);
      const Index at = row.offset(n, p, 0, 0);
      for (int axis = 0; axis < 3; ++axis)
        vectors[3 * at + axis] = static_cast<float>(vector[axis]);
      present[at] = 1;
    }
  }
  batch.points = Tensor::from_host(device, row.with_channels(3), vectors);
  batch.has_point = Tensor::from_host(device, row, present);
}

ScanBatch upload_side(Device& device, Pairs pairs, Side side, BatchParts parts) {
  const auto optional_part = [&](std::optional<Image> PlacedScan::*part, float neutral) {
    const auto volume_of = [&](const PlacedScan& scan) {
      return scan.*part ? &*(scan.*part) : nullptr;
    };
    return upload_volumes(device, pairs, side, volume_of, neutral);
  };
  ScanBatch batch;
  batch.image = upload_volumes(
      device, pairs, side, [](const PlacedScan& scan) { return &scan.image; }, 0,
      (pairs[0].*side).image.channels);
  if (std::ranges::any_of(
          pairs, [&](const PlacedPair& pair) { return pair.moving.seen || pair.fixed.seen; })) {
    const auto seen = [](const PlacedScan& scan) { return scan.seen ? &*scan.seen : &scan.image; };
    batch.seen = upload_volumes(device, pairs, side, seen, 0, batch.image.channels());
  }
  if (parts.labels) {
    batch.label = optional_part(&PlacedScan::label, 0);
    std::vector<float> present;
    for (const PlacedPair& pair : pairs) present.push_back((pair.*side).label ? 1 : 0);
    batch.has_label = Tensor::from_host(device, Shape::per_sample(batch.image.batch()), present);
  }
  if (parts.masks) batch.mask = optional_part(&PlacedScan::mask, 1);
  return batch;
}

}  // namespace

PairBatch upload_pairs(Device& device, Pairs pairs, BatchParts parts) {
  expect(!pairs.empty(), "upload_pairs: no pairs");
  PairBatch batch{upload_side(device, pairs, &PlacedPair::moving, parts),
                  upload_side(device, pairs, &PlacedPair::fixed, parts)};
  if (parts.points) upload_points(device, pairs, batch);
  return batch;
}

void upload_points(Device& device, Pairs pairs, PairBatch& batch) {
  upload_side_points(device, pairs, &PlacedPair::moving, batch.moving);
  upload_side_points(device, pairs, &PlacedPair::fixed, batch.fixed);
}

Image download_volume(const Tensor& tensor, int sample, const Grid& grid) {
  expect(tensor.extent() == grid.extent, "download_volume: a tensor of {} for a grid of {}",
         to_string(tensor.extent()), to_string(grid.extent));
  return {grid, tensor.channels(), tensor.sample(sample).to_host()};
}

}  // namespace voxwarp
