// Small configs and scans for the tests of datasets and preprocessing.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/dataset/dataset.h"
#include "tests/data/volumes.h"

namespace voxwarp::test {

/// From assignments such as "train.dir=scans" and "image_shape=8,8,8". Commas make a list of
/// values, and a number among the keys is a position in a list of maps.
Setting settings(const std::vector<std::string>& assignments);

/// `assignments` over unpaired data on an 8x8x8 grid.
Dataset open_with(const std::vector<std::string>& assignments, const OpeningOptions& opening = {});

Preprocessing preprocessing_with(const std::vector<std::string>& assignments, Extent shape);

/// `assignments` are under data_augmentation.
Augmentation augmentation_with(const std::vector<std::string>& assignments);

Image noise_on(const Grid& grid, int seed);

/// The mean voxel, weighted by value.
Vec3 centroid_of(const Image& volume);

/// Writes noise of 6x7x5 voxels, which differs from one name to the next.
void write_noise(const std::filesystem::path& path);

/// Writes a label on that grid with one voxel for each id.
void write_ids(const std::filesystem::path& path, const std::vector<int>& ids = {1, 2});

/// Writes images/<name>.nii and labels/<name>.nii for each name.
void write_labelled(const std::filesystem::path& folder, const std::vector<std::string>& names);

}  // namespace voxwarp::test
