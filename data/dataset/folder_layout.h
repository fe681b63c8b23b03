// Where a split's folder keeps its images, labels, masks and points.
#pragma once

#include <filesystem>

#include "data/dataset/catalogue.h"

namespace voxwarp {

struct FolderSearch {
  DatasetType type = DatasetType::unpaired;
  /// In the Decathlon's layout, the test split is imagesTs and the others are imagesTr.
  SplitName split = SplitName::train;
  bool h5 = false;
  bool labels = true;
};

/// Adds the folder's scans in the order of their names, and its pairs or groups.
void add_folder(Catalogue& catalogue, const std::filesystem::path& folder,
                const FolderSearch& search, Problems& problems);

/// The type and format that a folder's layout suggests.
FolderSearch guess_layout(const std::filesystem::path& folder);

}  // namespace voxwarp
