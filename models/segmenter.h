#pragma once

#include <vector>

#include "models/layers/layers.h"

namespace voxwarp {

/// The voxels of `grid` at which a Segmenter learns. They are the fewer the more classes there are,
/// which bounds a step's time and memory. Augmentation moves the anatomy across them.
Extent lattice_of(Extent grid, int classes);

/// The voxels of `volume` that lie on `lattice`, as if it had first been resized to `grid`.
Tensor on_lattice(const Tensor& volume, Extent grid, Extent lattice);

/// Tells each voxel's class from a backbone's features at that voxel, and from where it lies.
class Segmenter {
 public:
  /// It reads the features of this many levels at most.
  static constexpr std::size_t kLevels = 3;

  /// `channels` has the number of features of each level, from the finest.
  Segmenter(const Scope& scope, const std::vector<int>& channels, Extent grid, int classes);

  /// The foreground classes' probabilities, on lattice_of().
  Tensor probabilities(const std::vector<Tensor>& levels) const;
  /// Class indices on a grid of `extent` over the same space.
  Tensor classes(const std::vector<Tensor>& levels, Extent extent) const;

 private:
  Tensor hidden(const std::vector<Tensor>& levels, Extent lattice) const;

  Extent grid_;
  Extent lattice_;
  Conv mix_;
  Parameter place_;
  Parameter mix_bias_;
  Parameter weight_;
  Parameter bias_;
};

}  // namespace voxwarp
