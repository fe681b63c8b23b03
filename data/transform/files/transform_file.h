// Transforms in the files of ITK, FSL, FreeSurfer and NiftyReg. See docs/transforms.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "voxwarp/transform.h"

namespace voxwarp {

/// The last two are `fsl`, and also say whether a field holds positions or displacements.
enum class Convention { itk, fsl, lta, niftyreg, fsl_absolute, fsl_relative };
inline const std::vector<std::string_view> kConventionNames = {"itk",      "fsl",     "lta",
                                                               "niftyreg", "fsl-abs", "fsl-rel"};

constexpr bool is_fsl(std::optional<Convention> convention) {
  return convention == Convention::fsl || convention == Convention::fsl_absolute ||
         convention == Convention::fsl_relative;
}

/// Of the scans that a transform leads between, as far as they are known. FSL's files mean nothing
/// without them.
struct PairGrids {
  std::optional<Grid> fixed;
  std::optional<Grid> moving;
};

struct StoredTransform {
  Transform transform;
  /// If it begins with a field: that field's grid, which is the fixed scan's.
  std::optional<Grid> grid;
  /// 2 if it says nothing about z.
  int axes = 3;
};

/// A point goes through the first file, and then the next. `from` is for the files that do not
/// say which convention they follow. It is refused if every file does, and none agrees with it.
StoredTransform read_transforms(const std::vector<std::filesystem::path>& paths,
                                std::optional<Convention> from = {}, const PairGrids& grids = {});

/// Between two files without a third axis, `transform` and then the shift along z onto the moving
/// slice, of which a 2D transform knows nothing. Between any others, `transform`.
Transform onto_slice(const Transform& transform, const Grid& fixed, const Grid& moving);

/// Whether that name is for a field, rather than a matrix.
bool names_field(const std::filesystem::path& path);

/// A matrix, or a field on the fixed grid, as the name says. `axes` is for ITK's matrices.
void write_transform(const std::filesystem::path& path, const Transform& transform, Convention to,
                     const PairGrids& grids, int axes = 3);

/// A field in any convention that needs no other image, as LPS displacements in millimetres.
Image read_field(const std::filesystem::path& path);

/// In ITK's convention, with two components for a grid whose file has two axes.
void write_field(const std::filesystem::path& path, const Image& lps_mm);

}  // namespace voxwarp
