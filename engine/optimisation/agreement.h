// The test that every stage must pass, and the ground of the verdict: whether two scans' finest
// detail agrees, block by block, better than it does with one of them a few voxels off. No loss
// measures just that, and a fit can be kept from seeing the blocks that will judge it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/ops/block_correlation.h"
#include "models/pair_batch.h"
#include "voxwarp/registration.h"

namespace voxwarp {

class Agreement {
 public:
  /// See correlate_blocks().
  struct Placing {
    double weight = 0;
    double agreement = 0;
  };
  struct Tally {
    std::array<Placing, kPlacings> placings{};

    void add(const Tally& other, double share = 1);
    double weight() const { return placings[0].weight; }
    /// The mean squared correlation, or 0 if there is no weight.
    double correlation(int placing = 0) const;
    /// How far the correlation goes from that of the displaced copies to 1.
    double beyond_chance() const;
    /// The highest correlation of those copies.
    double best_rival() const;
  };

  Agreement() = default;
  Agreement(Extent blocks, std::vector<Tally> tallies)
      : blocks_(blocks), tallies_(std::move(tallies)) {}

  Extent blocks() const { return blocks_; }
  const std::vector<Tally>& tallies() const { return tallies_; }
  Tally total() const;
  /// About how many standard errors it lies above chance. Unlike a mean, this cannot gain by
  /// leaving little overlap, and unlike a sum, it lets a small exact overlap beat a large vague
  /// one.
  double significance() const;
  /// Tally::beyond_chance(), less so many standard errors, and at least 0.
  double at_least(double errors = 2) const;
  /// See Evidence.
  double confirmed_share() const;
  /// Whether it has enough blocks to tell more than a finer level of the same pair does.
  bool is_informative() const { return total().weight() >= 8; }

  /// The share by which it lies further beyond chance than `other`, and less where that is noise.
  double lead_over(const Agreement& other) const;
  /// How much better the scans agree than in `other`, which has the same blocks: as a share of what
  /// agreed there, or of what did not if that is less. Each block counts by its entry in `weights`.
  double gain_over(const Agreement& other, const std::vector<float>& weights) const;

 private:
  Extent blocks_;
  std::vector<Tally> tallies_;
};

/// Measures the agreement with one fixed scan. Masks are needed, with zeros in the image outside.
class Judge {
 public:
  /// With `holds_out`, it looks at a quarter of the blocks alone.
  explicit Judge(const ScanBatch& fixed, bool holds_out = false);

  /// A comparison that is still on the device.
  struct Pending {
    const Judge* judge;
    Tensor blocks;
  };
  /// `field` leads from the fixed voxels to the moving ones.
  Pending compare(const ScanBatch& moving, const Tensor& field) const;
  /// All for one wait on a GPU.
  static std::vector<Agreement> collect(const std::vector<Pending>& comparisons);

  /// What a verdict may rest on. Nothing if `needs_many_blocks`, and it is not informative.
  std::optional<Evidence> evidence(const ScanBatch& moving, const Tensor& field,
                                   bool needs_many_blocks = false) const;

  /// `fixed`, on this grid or a coarser one over the same space, without the blocks that it holds
  /// out.
  ScanBatch shown_part(ScanBatch fixed) const;

  /// For each block, from 0 to 1: how far two flows differ there. They may be on a coarser grid.
  std::vector<float> disputed_blocks(const Tensor& flow, const Tensor& other) const;

 private:
  /// The fixed scan's and `warped`'s, where both are known.
  std::array<KnownImage, 2> details_with(const ScanBatch& warped) const;
  Pending compare(const KnownImage& fixed, const KnownImage& warped) const;
  Agreement read(const float* values) const;

  bool holds_out_;
  ScanBatch fixed_;
  /// 1 for each block that it looks at.
  std::vector<float> is_judged_;
  Extent blocks_;
};

}  // namespace voxwarp
