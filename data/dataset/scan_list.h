// Which files a split has and which of them belong together. No volume is read here.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "data/dataset/dataset_options.h"

namespace voxwarp {

/// What is wrong with the input, each entry worded as an InputError, so that all can be listed.
using Problems = std::vector<std::string>;

/// Scans are named by their positions in the list.
struct ListedPair {
  int moving = 0;
  int fixed = 0;
  /// From a CSV; otherwise empty.
  std::string id;
};

/// Paired data, a CSV and an atlas give `pairs`, and grouped data gives `groups`. With neither, any
/// two scans make a pair.
struct ScanList {
  std::vector<ScanFiles> scans;
  std::vector<ListedPair> pairs;
  std::vector<std::vector<int>> groups;

  int size() const { return static_cast<int>(scans.size()); }
  /// Returns the position of the new scan.
  int add(ScanFiles scan) {
    scans.push_back(std::move(scan));
    return size() - 1;
  }
};

/// The scans of a split that exists. Throws an InputError for what leaves none to go on with.
ScanList find_split(const DatasetOptions& options, SplitName name, Problems& problems);

/// "dataset.train"
std::string config_path(SplitName name);

// Where a split's folder keeps its images, labels, masks and points.

struct FolderSearch {
  DatasetType type = DatasetType::unpaired;
  /// In the Decathlon's layout, the test split is imagesTs and the others are imagesTr.
  SplitName split = SplitName::train;
  bool h5 = false;
  bool labels = true;
  /// Of the modalities in nnU-Net's layout, how many to take from the first on. By default all.
  std::optional<int> modalities;
};

/// Adds the folder's scans in the order of their names, and its pairs or groups.
void add_folder(ScanList& scan_list, const std::filesystem::path& folder,
                const FolderSearch& search, Problems& problems);

/// The type and format that a folder's layout suggests.
FolderSearch guess_layout(const std::filesystem::path& folder);

}  // namespace voxwarp
