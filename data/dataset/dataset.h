#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset/dataset_options.h"
#include "data/preprocess/augmentation.h"
#include "data/preprocess/patch.h"
#include "data/preprocess/placement.h"

namespace voxwarp {

/// A pair to load.
struct PairItem {
  /// Positions among the split's scans.
  int moving = 0;
  int fixed = 0;
  /// Which mask of a stack; 0 for any other label.
  int label_index = 0;
  /// As DeepReg numbers a pair: (pair) if paired or listed in a CSV, (moving, fixed) if unpaired,
  /// and (moving group, moving image, fixed group, fixed image) if grouped.
  std::vector<int> indices;
  /// Present for a training pair, which is augmented.
  std::optional<SampleKey> sample;
};

struct SplitContent;
struct DatasetSummary;

/// The training, validation or test data. Copies share one content, and every member may be called
/// from any thread.
class Split {
 public:
  explicit Split(std::shared_ptr<const SplitContent> content);

  int pairs_per_epoch() const;
  /// OpeningOptions::steps_per_epoch, or else max(floor(pairs / batch_size), 1).
  int steps_per_epoch(int batch_size) const;
  /// The global batches of one epoch, each of `batch_size` pairs; a short set repeats. With a
  /// set number of steps, the pairs are drawn afresh whenever they run out.
  std::vector<std::vector<PairItem>> training_batches(std::uint64_t seed, int epoch,
                                                      int batch_size) const;
  /// Every evaluation pair once for each of its masks, in a fixed order.
  std::vector<PairItem> evaluation_items() const;

  /// For `device`, see PlacingOptions.
  PlacedPair load(const PairItem& item, Device* device = nullptr) const;
  /// Reads the scans and decides all, but leaves the voxels to whoever carries out the plans.
  PlacedPair plan(const PairItem& item) const;

  int scan_count() const;
  const ScanFiles& scan_files(int scan) const;
  /// Its image's own.
  Grid scan_grid(int scan) const;
  /// The pair's id in its CSV, or "pair_" and its indices joined by "_".
  std::string pair_id(const PairItem& item) const;
  /// Every file that is read, each with its size in bytes ("path 1234"), sorted.
  std::vector<std::string> file_list() const;
  /// The same with a checksum of what was read in place of the size.
  std::vector<std::string> checksums() const;

  /// Changes with which scans, by their content, can make a pair, and with their order.
  std::string digest_of_pairs() const;

  /// Whether any scan has one.
  bool has_labels() const;
  bool has_masks() const;
  bool has_points() const;
  /// That any scan has.
  std::size_t most_points() const;
  /// Whether both scans of any pair do.
  bool some_pair_has_labels() const;
  bool some_pair_has_points() const;

 private:
  std::shared_ptr<const SplitContent> content_;
};

struct Dataset {
  /// With the defaults that come from the data filled in, which is enough for a new pair.
  Preprocessing preprocessing;
  std::array<std::optional<Split>, 3> splits;

  /// Empty if it was not asked for, or the config has no such split.
  const std::optional<Split>& split(SplitName name) const { return splits[static_cast<int>(name)]; }
};

/// The map from the fixed scan's world to the moving scan's, in LPS millimetres.
using AffineFinder =
    std::function<Affine(const Scan& moving, const Scan& fixed, const Preprocessing&)>;

struct OpeningOptions {
  /// The first of them that exists gives the defaults that the config leaves open.
  std::vector<SplitName> splits = {SplitName::train, SplitName::valid};
  Augmentation augmentation;
  /// For reading every file once.
  int threads = 1;
  /// For `align: affine`. It is called from the loading threads, and each pair's result is kept.
  AffineFinder find_affine;
  /// How many share the machine's memory, each with a cache of its own.
  int processes = 1;
  /// For `align: template`: gives every scan its ScanOutline::from_template.
  std::function<void(DatasetSummary& summary, int threads)> align_scans;
  /// train.steps_per_epoch; zero for as many as there are batches of pairs.
  int steps_per_epoch = 0;
  /// See refuse_leaks().
  bool refuses_leaks = true;
  /// If each placed scan is to have one.
  std::optional<PatchShape> patch;
};

/// Finds the files of the splits and reads each once, so that bad input is an InputError now.
Dataset open_dataset(DatasetOptions options, const OpeningOptions& opening);

/// The second half of open_dataset, for a summary that found no problems.
Dataset to_dataset(DatasetSummary summary, const OpeningOptions& opening);

}  // namespace voxwarp
