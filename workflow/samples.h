#pragma once

#include "data/dataset/dataset.h"
#include "voxwarp/training.h"

namespace voxwarp {

/// The pairs of one split as training places and augments them, for a network that is not ours.
/// Any thread may call it.
class Samples {
 public:
  /// The recipe needs no section `train`.
  Samples(const Recipe& recipe, SplitName name);

  /// In an epoch, counted from 0, those of the training split come in the order of its batches.
  /// Any other split is the same in every epoch.
  std::vector<PairItem> items(int epoch) const;
  /// Takes a fixed voxel p of the item as it is loaded to the moving voxel p + voxels(p). The
  /// result leads between the two scans' own worlds.
  Transform transform_of(const PairItem& item, Image voxels) const;

  const Split& split() const { return dataset_.split(name_).value(); }
  const Preprocessing& preprocessing() const { return dataset_.preprocessing; }
  PointSpace point_space() const { return point_space_; }
  /// Whether augmentation may give a network other intensities than the losses get.
  bool changes_appearance() const { return changes_appearance_; }

 private:
  SplitName name_;
  int seed_ = 0;
  int batch_size_ = 1;
  PointSpace point_space_ = PointSpace::lps;
  bool changes_appearance_ = false;
  Dataset dataset_;
};

}  // namespace voxwarp
