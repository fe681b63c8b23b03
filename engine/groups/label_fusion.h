// One label map from those of many atlases. Each voxel of an atlas votes for the voxels around it,
// by how alike the scans are there (the patches of Coupé et al., 2011).
#pragma once

#include "core/ops/votes.h"
#include "voxwarp/transform.h"

namespace voxwarp {

struct FusedLabels {
  Image label;
  /// The share of the votes that each voxel's label won.
  Image confidence;
};

/// Adds the ids of an atlas's label to `ids`, in rising order. An InputError about `name` unless it
/// is a label map.
void add_ids_of(const Image& label, const std::string& name, std::vector<LabelId>& ids);

/// It holds one atlas at a time.
class LabelFusion {
 public:
  /// With `none`, an atlas votes only where it lies.
  enum class Search { none, neighbours };

  /// `ids` are from add_ids_of().
  LabelFusion(const Scan& target, std::vector<LabelId> ids, Device& device,
              Search search = Search::neighbours);

  /// `transform` leads from the target's points to the atlas's.
  void add(const Scan& atlas, const Transform& transform);

  FusedLabels result() const;

 private:
  Tensor scaled(const Scan& scan, const Transform& transform) const;
  Tensor classes_of(const Image& label, const Transform& transform) const;
  Tensor blurred(const Tensor& x, double sigma) const;
  Tensor standardised(const Tensor& image) const;

  Grid grid_;
  std::vector<LabelId> ids_;
  Device& device_;
  Search search_;
  /// Each axis's spacing over the finest one.
  Vec3 thickness_;
  Tensor target_;
  Votes votes_;
};

}  // namespace voxwarp
