// The `dataset` section of a config. Reading it touches no file.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/preprocess/preprocessing.h"
#include "data/scan.h"

namespace voxwarp {

enum class DatasetType { paired, unpaired, grouped };

/// The names of DatasetType's values, in order.
inline const std::vector<std::string_view> kDatasetTypeNames = {"paired", "unpaired", "grouped"};

enum class SplitName { train, valid, test };

inline const std::vector<SplitName> kSplits = {SplitName::train, SplitName::valid, SplitName::test};

/// The names of SplitName's values, in order.
inline const std::vector<std::string_view> kSplitNames = {"train", "valid", "test"};

struct ScanList;

struct SplitOptions {
  /// Folders, or names such as builtin:unpaired/train.
  std::vector<std::string> dirs;
  /// A CSV of pairs, which takes precedence over `dirs`.
  std::optional<std::filesystem::path> pairs;
  /// For a validation split with neither: the share of the training data that it takes.
  double fraction = 0;
  /// Or which of this many equal parts of the training data, from 1.
  int fold = 0;
  int folds = 0;
  /// In place of any files.
  std::shared_ptr<const ScanList> in_memory;
  bool h5 = false;
  /// Without a value, labels are used where there are any.
  std::optional<bool> labeled;

  /// Whether it is taken out of the training data.
  bool is_held_out() const { return fraction > 0 || folds > 0; }
  bool exists() const { return !dirs.empty() || pairs || in_memory || is_held_out(); }
  bool operator==(const SplitOptions&) const = default;
};

struct GroupSampling {
  enum class Order { forward, backward, unconstrained };

  double intra_group_prob = 1;
  Order order = Order::unconstrained;
  /// One pair for each group and epoch, rather than every pair.
  bool one_pair_per_group = true;
};

struct DatasetOptions {
  DatasetType type = DatasetType::unpaired;
  Preprocessing preprocessing;
  /// Of each scan. Without it, as many as the first training scan has.
  std::optional<int> channels;
  std::array<SplitOptions, 3> splits;
  GroupSampling groups;
  /// The fixed scan of every pair.
  std::optional<ScanFiles> atlas;
  PointSpace point_space = PointSpace::lps;
  /// Without it, a share of the memory that the process may use.
  std::optional<int> cache_mb;

  const SplitOptions& split(SplitName name) const { return splits[static_cast<int>(name)]; }
};

void describe(Keys& dataset, DatasetOptions& options);

/// From a whole config. It does not look for unknown keys.
DatasetOptions read_dataset_options(const Setting& config);

}  // namespace voxwarp
