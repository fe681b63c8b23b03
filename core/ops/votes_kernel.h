#pragma once

#include "core/kernel.h"
#include "core/kernel_math.h"

namespace voxwarp::kernels {

/// The votes at one voxel. A class for which there is no room takes over the smallest pile and adds
/// to it (Metwally et al., 2005), so one with over a quarter of the votes always has a pile.
struct Ballot {
  static constexpr int kPiles = 4;
  static constexpr int kWords = 6;

  float weights[kPiles];
  std::uint16_t classes[kPiles];

  VOXWARP_HD void add(int index, float weight) {
    int pile = 0;
    while (pile < kPiles && classes[pile] != index) ++pile;
    if (pile == kPiles) {
      pile = 0;
      for (int other = 1; other < kPiles; ++other)
        pile = weights[other] < weights[pile] ? other : pile;
      classes[pile] = static_cast<std::uint16_t>(index);
    }
    weights[pile] += weight;
  }

  VOXWARP_HD float total() const { return weights[0] + weights[1] + weights[2] + weights[3]; }
};

/// The voxel at a fixed offset from each, or the nearest one on the grid.
struct Neighbour {
  Extent extent;
  Extent shift;

  VOXWARP_HD Index of(const Site& at) const {
    const auto along = [](int x, int size) { return x < 0 ? 0 : x < size ? x : size - 1; };
    return extent.offset(along(at.i + shift.i, extent.i), along(at.j + shift.j, extent.j),
                         along(at.k + shift.k, extent.k));
  }
};

/// The kernels below are over the voxels of one sample.
struct ShiftedSquares {
  const float* fixed;
  const float* moving;
  int channels;
  Neighbour neighbour;
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const float* other = moving + neighbour.of(at) * channels;
    float sum = 0;
    for (int c = 0; c < channels; ++c) sum += squared(fixed[at.voxel * channels + c] - other[c]);
    out[at.voxel] = sum / static_cast<float>(channels);
  }
};

struct CastVotes {
  static constexpr int kMostShifts = 7;

  const float* classes;
  const float* unlikeness;
  Extent extent;
  int count;
  int shifts[kMostShifts][3];
  const float* distances[kMostShifts];
  Ballot* ballots;

  VOXWARP_HD void operator()(const Site& at) const {
    // What is added to a distance is the noise between patches of unit variance.
    float shares[kMostShifts];
    float all = 0;
    for (int n = 0; n < count; ++n) {
      const float distance = distances[n][at.voxel] + 0.05F;
      all += shares[n] = 1 / (distance * std::sqrt(distance));
    }
    const float weight = 1 / (squared(unlikeness[at.voxel] + 0.02F) * all);
    for (int n = 0; n < count; ++n) {
      const float index =
          classes[Neighbour{extent, {shifts[n][0], shifts[n][1], shifts[n][2]}}.of(at)];
      if (index >= 0) ballots[at.voxel].add(static_cast<int>(index), weight * shares[n]);
    }
  }
};

struct CountVotes {
  const Ballot* ballots;
  float* out;

  VOXWARP_HD void operator()(Index voxel) const {
    const Ballot& own = ballots[voxel];
    int best = 0;
    for (int pile = 1; pile < Ballot::kPiles; ++pile)
      best = own.weights[pile] > own.weights[best] ? pile : best;
    out[2 * voxel] = own.classes[best];
    out[2 * voxel + 1] = own.total() > 0 ? own.weights[best] / own.total() : 0;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::ShiftedSquares);
VOXWARP_KERNEL(kernels::CastVotes);

VOXWARP_KERNEL(kernels::CountVotes);
}  // namespace voxwarp
