#pragma once

#include <array>
#include <span>
#include <vector>

#include "models/pair_batch.h"
#include "voxwarp/geometry.h"
#include "voxwarp/image.h"

namespace voxwarp {

/// Where a thumbnail of a scan has edges, and which way they face. Two edges match if they are
/// parallel, whichever side is the brighter, so maps of any two contrasts can be compared (the
/// normalised gradient fields of Haber and Modersitzki, 2006).
class EdgeMap {
 public:
  struct Edge {
    Vec3 place;
    /// Of nearly unit length at a strong edge, and shorter at a weak one.
    Vec3 normal;
  };

  /// `scan` lies on `grid`. The thumbnail has voxels of `spacing_mm`, and is blurred by one.
  EdgeMap(const ScanBatch& scan, const Grid& grid, double spacing_mm);

  /// The known voxels that are not background.
  const std::vector<Vec3>& body() const { return body_; }
  double body_mm3() const;
  Vec3 middle() const { return middle_; }

  /// The edges among `count` of its voxels, of which any first few are a fair sample.
  std::vector<Edge> sample(std::size_t count) const;

  /// Edges of another scan, turned, and in this map's voxels.
  class Probe {
   public:
    /// `axes` is 2 if all edges lie in one plane, and otherwise 3.
    Probe(const EdgeMap& map, std::span<const Edge> edges, const Matrix3& turn, int axes);

    /// The mean over the edges, after a shift, of the squared cosine with what they meet, less what
    /// chance gives. An edge that meets nothing adds nothing.
    float agreement(const Vec3& shift_lps) const;

   private:
    using Floats = std::array<float, 3>;
    struct Turned {
      Floats voxel;
      Floats normal;
      float chance;
    };

    const EdgeMap& map_;
    std::vector<Turned> edges_;
  };

 private:
  /// Each voxel keeps the strongest edge that any channel has there.
  void add_channel(const Image& image, std::vector<bool>& is_body);

  Grid grid_;
  Affine lps_to_voxel_;
  /// Each normal, and its squared length. One more, of zeros, stands for all beyond the thumbnail.
  std::vector<std::array<float, 4>> normals_;
  std::vector<Vec3> body_;
  Vec3 middle_;
};

}  // namespace voxwarp
