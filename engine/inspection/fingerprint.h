// What `voxwarp init` finds out about a folder of scans, before it chooses anything for them:
// their fingerprint, as nnU-Net calls it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/dataset/summary.h"
#include "engine/inspection/symmetry.h"
#include "voxwarp/training.h"

namespace voxwarp {

/// How the labels differ between scans, once those are placed.
struct Variation {
  /// How far their centres lie from where they usually do, along one axis: between the two scans of
  /// a pair, and over all the scans.
  double in_pairs_mm = 0;
  double overall_mm = 0;
  /// The median size of the logarithm of a label's volume in one scan of a pair over the other.
  double log_volume_ratio = 0;
  /// Of all the labels of a scan together.
  double volume_mm3 = 0;
};

struct Fingerprint {
  DatasetOptions options;
  /// Of every split, with the alignment and the intensity scaling chosen, and done.
  DatasetSummary summary;
  double seconds_to_prepare = 0;
  /// Whether some scans look like CT and others do not, or the scans of a pair have two contrasts.
  bool mixes_modalities = false;
  /// What the network's grid has to hold, along its axes, around the middle of a placed scan.
  Vec3 region_mm;
  /// Absent without label maps.
  std::optional<Variation> variation;
  /// If a mirror image would pass for another subject: the pairs of ids that then change places.
  std::optional<std::vector<LabelId>> mirrored_ids;

  const SplitSummary& training() const { return summary.splits.front(); }
  bool has_labels() const;
  /// Rather than any two training scans making a pair.
  bool has_own_pairs() const {
    return options.type != DatasetType::unpaired || options.splits[0].pairs;
  }
  /// The network's axis from left to right.
  int sideways_axis() const;
};

/// `dir` is one split's folder, or holds train and perhaps valid and test. Data that cannot be
/// trained on is an InputError. The axes follow those of any network that was `trained` before.
Fingerprint fingerprint_of(const std::string& dir, const SuggestOptions& options, int threads,
                           const Preprocessing* trained = nullptr);

}  // namespace voxwarp
