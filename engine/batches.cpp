#include "engine/batches.h"

#include <algorithm>
#include <vector>

#include "core/device.h"
#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "data/preprocess/scan_plan.h"

namespace voxwarp {
namespace {

using Pairs = std::span<const PlacedPair>;
using Side = PlacedScan PlacedPair::*;

/// Fills sample `n` of each of the batch's volumes.
void fill_sample(Device& device, const PlacedScan& scan, const ScanBatch& batch, int n) {
  const auto own = [&](const Tensor& volumes, const std::optional<Image>& volume) {
    return volumes && volume ? volumes.sample(n) : Tensor();
  };
  const Tensor image = batch.image.sample(n);
  const Tensor label = own(batch.label, scan.label);
  const Tensor mask = own(batch.mask, scan.mask);
  const Tensor seen = own(batch.seen, scan.seen);
  if (scan.plan) {
    const auto& resident = device.cached<std::shared_ptr<ResidentScans>>(
        "scans", [&] { return std::make_shared<ResidentScans>(device); });
    carry_out(*scan.plan, {image.data(), label.data(), mask.data(), seen.data()}, &device,
              resident.get());
  } else {
    image.upload<float>(scan.image.values);
    if (label) label.upload<float>(scan.label.value().values);
    if (mask) mask.upload<float>(scan.mask.value().values);
    if (seen) seen.upload<float>(scan.seen.value().values);
  }
  if (batch.label && !label) batch.label.sample(n).zero();
  if (batch.mask && !mask)
    batch.mask.sample(n).copy_from(filled(device, image.shape().with_channels(1), 1));
  if (batch.seen && !seen) batch.seen.sample(n).copy_from(image);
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

using Scans = std::vector<const PlacedScan*>;

ScanBatch upload_scans(Device& device, const Scans& scans, BatchParts parts) {
  const Image& first = scans[0]->image;
  const Shape shape{static_cast<int>(scans.size()), first.extent(), first.channels};
  ScanBatch batch{Tensor::uninitialised(device, shape)};
  if (parts.seen) batch.seen = batch.image.like();
  if (parts.labels) batch.label = batch.image.like(shape.with_channels(1));
  if (parts.masks) batch.mask = batch.image.like(shape.with_channels(1));
  for (int n = 0; n < shape.batch; ++n) fill_sample(device, *scans[n], batch, n);
  return batch;
}

void upload_patches(Device& device, Scans scans, BatchParts parts, ScanBatch& batch) {
  std::vector<float> corners;
  for (const PlacedScan*& scan : scans) {
    scan = scan->patch.get();
    for (int axis = 0; axis < 3; ++axis) corners.push_back(static_cast<float>(scan->corner[axis]));
  }
  const ScanBatch patches =
      upload_scans(device, scans, {.labels = parts.labels, .seen = parts.seen});
  batch.patch = patches.seen ? patches.seen : patches.image;
  batch.patch_label = patches.label;
  batch.patch_corner =
      Tensor::from_host(device, Shape::per_sample(batch.patch.batch(), 3), corners);
}

ScanBatch upload_side(Device& device, Pairs pairs, Side side, BatchParts parts) {
  Scans scans;
  std::vector<float> has_label;
  std::vector<float> drawn;
  for (const PlacedPair& pair : pairs) {
    const PlacedScan& scan = *scans.emplace_back(&(pair.*side));
    has_label.push_back(scan.label ? 1 : 0);
    drawn.insert(drawn.end(), scan.drawn.begin(), scan.drawn.end());
    parts.seen = parts.seen || pair.moving.seen || pair.fixed.seen;
  }
  ScanBatch batch = upload_scans(device, scans, parts);
  const int samples = batch.image.batch();
  if (parts.labels)
    batch.has_label = Tensor::from_host(device, Shape::per_sample(samples), has_label);
  if (!drawn.empty())
    batch.drawn = Tensor::from_host(
        device, Shape::per_sample(samples, static_cast<int>(drawn.size()) / samples), drawn);
  if (scans[0]->patch) upload_patches(device, scans, parts, batch);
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
