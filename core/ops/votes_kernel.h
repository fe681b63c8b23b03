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

  VOXWARP_HD float weight_of(int index) const {
    float sum = 0;
    for (int pile = 0; pile < kPiles; ++pile) sum += classes[pile] == index ? weights[pile] : 0;
    return sum;
  }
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
  const float* classes;
  const float* distances;
  Neighbour neighbour;
  Ballot* ballots;

  VOXWARP_HD void operator()(const Site& at) const {
    const float index = classes[neighbour.of(at)];
    if (index < 0) return;
    // Below this, a distance between patches of unit variance is noise.
    constexpr float kLeast = 0.02F;
    const float distance = distances[at.voxel] + kLeast;
    ballots[at.voxel].add(static_cast<int>(index), 1 / (distance * distance * distance));
  }
};

struct CastShare {
  const float* classes;
  float share;
  Ballot* ballots;

  VOXWARP_HD void operator()(Index voxel) const {
    if (classes[voxel] < 0) return;
    ballots[voxel].add(static_cast<int>(classes[voxel]), share * ballots[voxel].total());
  }
};

/// Gives the winner among a voxel's own classes, and its share of the votes there and around.
struct CountVotes {
  const Ballot* ballots;
  Extent extent;
  /// What the next voxel along each axis counts for, from 0 to 1.
  float beside[3];
  float* out;

  VOXWARP_HD void operator()(const Site& at) const {
    const Ballot& own = ballots[at.voxel];
    float shares[Ballot::kPiles] = {};
    float all = 0;
    for (int n = 0; n < 27; ++n) {
      const Extent shift{n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1};
      const Ballot& other = ballots[Neighbour{extent, shift}.of(at)];
      const float total = other.total();
      if (total == 0) continue;
      float weight = 1;
      for (int axis = 0; axis < 3; ++axis) weight *= shift[axis] == 0 ? 1 : beside[axis];
      all += weight;
      for (int pile = 0; pile < Ballot::kPiles; ++pile) {
        if (own.weights[pile] > 0)
          shares[pile] += weight * other.weight_of(own.classes[pile]) / total;
      }
    }
    int best = 0;
    for (int pile = 1; pile < Ballot::kPiles; ++pile)
      best = shares[pile] > shares[best] ? pile : best;
    out[2 * at.voxel] = own.classes[best];
    out[2 * at.voxel + 1] = all > 0 ? lesser(shares[best] / all, 1.0F) : 0;
  }
};

}  // namespace voxwarp::kernels

namespace voxwarp {
VOXWARP_KERNEL(kernels::ShiftedSquares);
VOXWARP_KERNEL(kernels::CastVotes);
VOXWARP_KERNEL(kernels::CastShare);
VOXWARP_KERNEL(kernels::CountVotes);
}  // namespace voxwarp
