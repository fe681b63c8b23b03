#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/config/keys.h"
#include "models/detail_net.h"
#include "models/layers/layers.h"
#include "models/pair_batch.h"

namespace voxwarp {

/// The voxels of `grid` at which a Segmenter learns. They are the fewer the more classes there are,
/// which bounds a step's time and memory. Augmentation moves the anatomy across them.
Extent lattice_of(Extent grid, int classes);

/// The voxels of `volume` that lie on `lattice`, as if it had first been resized to `grid`.
Tensor on_lattice(const Tensor& volume, Extent grid, Extent lattice);

/// The section train.segmenter, whose keys docs/config.md explains.
struct SegmenterOptions {
  struct Detail {
    /// How many of its voxels lie along each of the grid's.
    Extent zoom;
    /// Of each scan's patch in a step, in the grid's voxels.
    Extent patch = Extent::cube(16);
    std::vector<int> channels = {8, 16};
  };

  /// The points of the learnt map that tells a voxel where it lies. They are spread over the grid.
  Extent places = Extent::cube(8);
  std::optional<Detail> detail;
};

void describe(Keys& keys, SegmenterOptions& options, Extent grid);

/// Tells each voxel's class from a backbone's features at that voxel, and from where it lies. A
/// DetailNet may then correct that from the scan at a finer resolution.
class Segmenter {
 public:
  /// It reads the features of this many levels at most.
  static constexpr std::size_t kLevels = 3;

  /// `channels` has the number of features of each level, from the finest.
  Segmenter(const Scope& scope, const SegmenterOptions& options, const std::vector<int>& channels,
            const DataSetup& data);

  /// The foreground classes' probabilities, on lattice_of() the grid.
  Tensor probabilities(const std::vector<Tensor>& levels) const;
  /// The same on that of each sample's patch: see ScanBatch. Only the DetailNet learns from these.
  Tensor probabilities(const std::vector<Tensor>& levels, const Tensor& patch,
                       const Tensor& corner) const;

  /// What it makes of every voxel of the grid, for the next two.
  Tensor context(const std::vector<Tensor>& levels) const { return hidden(levels, grid_); }
  /// Class indices on a grid of `extent` over the same space, without the DetailNet.
  Tensor classes(const Tensor& context, Extent extent) const;
  /// With it, on a patch of any size.
  Tensor classes(const Tensor& context, const Tensor& patch, const Tensor& corner) const;

  const SegmenterOptions& options() const { return options_; }

 private:
  /// Where `sampled` takes each volume, which covers the grid at a resolution of its own.
  Tensor hidden(const std::vector<Tensor>& levels,
                const std::function<Tensor(const Tensor&)>& sampled) const;
  Tensor hidden(const std::vector<Tensor>& levels, Extent lattice) const;
  /// Of such a volume, the voxels of the grid that `patch` covers.
  Tensor under(const Tensor& patch, const Tensor& corner, const Tensor& volume) const;

  SegmenterOptions options_;
  Extent grid_;
  int classes_;
  Conv mix_;
  Parameter place_;
  Parameter mix_bias_;
  Parameter weight_;
  Parameter bias_;
  std::optional<DetailNet> detail_;
};

}  // namespace voxwarp
