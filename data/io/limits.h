// What a file may ask for. docs/files.md states the same figures.
#pragma once

#include "core/shape.h"

namespace voxwarp {

/// Voxels along one axis, and channels. It is the most that NIfTI-1 can store.
inline constexpr Index kLongestAxis = 32'767;
/// Files that are the channels of one scan.
inline constexpr int kMostChannels = 9;
/// Voxels times channels.
inline constexpr Index kMostValues = Index{1} << 32;
/// Of a NIfTI header, with its extensions.
inline constexpr Index kMostHeaderBytes = Index{64} << 20;
/// Of a NRRD or MetaImage header.
inline constexpr Index kMostTextHeaderBytes = Index{4} << 20;
/// Of a matrix file in text or in MATLAB's format.
inline constexpr Index kMostMatrixBytes = Index{1} << 20;
inline constexpr Index kMostCsvBytes = Index{64} << 20;
inline constexpr Index kMostCsvCells = 4'000'000;
inline constexpr Index kMostPairs = 100'000;
/// A float holds every whole number up to here.
inline constexpr float kLargestLabelId = 1 << 24;
inline constexpr int kMostLabelIds = 4'096;

}  // namespace voxwarp
