// A magic number, two lines of text, two counts, the vertices and the triangles, all big-endian.
// Tags follow. One holds the geometry of the subject's volume as text, without which the vertices
// lie nowhere in particular. ITK's reader stops before the tags.
#include <sstream>

#include "core/error.h"
#include "data/geometry/grid.h"
#include "data/io/atomic_file.h"
#include "data/io/formats/meshes.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "\xff\xff\xfe";
constexpr std::int32_t kTagOfScannerSpace = 2;
constexpr std::int32_t kTagOfGeometry = 20;
/// The RAS directions of a conformed volume's axes, which surface coordinates take for granted.
constexpr Matrix3 kConformed{{{{-1, 0, 0}, {0, 0, -1}, {0, 1, 0}}}};

std::string vertex_bytes(const Points& vertices_lps, const Affine& to_file) {
  std::string bytes;
  for (const Vec3& vertex : vertices_lps) {
    for (int axis = 0; axis < 3; ++axis)
      bytes += big_endian_bytes(static_cast<float>(to_file(vertex)[axis]));
  }
  return bytes;
}

class Surface {
 public:
  explicit Surface(const fs::path& path)
      : path_(path), bytes_(read_input_file(path, "surface", kMostMeshBytes)) {
    const std::size_t text_end = bytes_.find("\n\n");
    if (!bytes_.starts_with(kMagic) || text_end == std::string::npos) refuse_mesh(path);
    first_vertex_ = text_end + 10;
    first_triangle_ = first_vertex_ + std::size_t{12} * at<std::uint32_t>(text_end + 2);
    first_tag_ = first_triangle_ + std::size_t{12} * at<std::uint32_t>(text_end + 6);
    if (first_tag_ > bytes_.size()) refuse_mesh(path);
  }

  Points vertices() const {
    const Affine map = to_lps();
    Points all;
    for (std::size_t n = first_vertex_; n < first_triangle_; n += 12)
      all.push_back(map({at<float>(n), at<float>(n + 4), at<float>(n + 8)}));
    return all;
  }

  Triangles triangles() const {
    Triangles all;
    for (std::size_t n = first_triangle_; n < first_tag_; n += 4)
      all.push_back(at<std::int32_t>(n));
    return all;
  }

  std::string with(const Points& vertices) const {
    return bytes_.substr(0, first_vertex_) + vertex_bytes(vertices, to_lps().inverse()) +
           bytes_.substr(first_triangle_);
  }

 private:
  template <class Number>
  Number at(std::size_t offset) const {
    if (offset + sizeof(Number) > bytes_.size()) refuse_mesh(path_);
    return big_endian_number<Number>(std::string_view(bytes_).substr(offset));
  }

  /// The three numbers of a line of the footer, such as "cras = 1 2 3".
  Vec3 footer(std::string_view key) const {
    const std::size_t line = bytes_.find("\n" + std::string(key), first_tag_);
    std::istringstream text(bytes_.substr(std::min(bytes_.find('=', line), bytes_.size()), 200));
    Vec3 numbers;
    if (text.ignore() >> numbers.x >> numbers.y >> numbers.z) return numbers;
    throw InputError(
        "{} has no {} in its footer, so its place in the scan is unknown\n  add the geometry with "
        "mris_convert --vol-geom",
        path_.string(), key);
  }

  Affine to_lps() const {
    if (first_tag_ + 8 <= bytes_.size() && at<std::int32_t>(first_tag_) == kTagOfScannerSpace &&
        at<std::int32_t>(first_tag_ + 4) != 0)
      return kRasToLps;
    const Vec3 centre = footer("cras");
    const Matrix3 axes{{footer("xras"), footer("yras"), footer("zras")}};
    if (std::abs(axes.determinant()) < 0.5 ||
        bytes_.find("valid = 0", first_tag_) != std::string::npos)
      throw InputError(
          "the footer of {} has no valid geometry\n  add it with mris_convert --vol-geom",
          path_.string());
    return kRasToLps * Affine{axes * kConformed.transposed(), centre};
  }

  fs::path path_;
  std::string bytes_;
  std::size_t first_vertex_ = 0;
  std::size_t first_triangle_ = 0;
  std::size_t first_tag_ = 0;
};

/// In a conformed volume about the scanner's origin, so that it needs no offset.
void write_surface(const Points& vertices, const Triangles& triangles, const fs::path& out) {
  std::string bytes = std::string(kMagic) + "created by voxwarp\n\n";
  for (const std::size_t count : {vertices.size(), triangles.size() / 3})
    bytes += big_endian_bytes(static_cast<std::int32_t>(count));
  bytes += vertex_bytes(vertices, kRasToLps);
  for (const std::int32_t corner : triangles) bytes += big_endian_bytes(corner);
  for (const std::int32_t word : {kTagOfScannerSpace, 0, kTagOfGeometry})
    bytes += big_endian_bytes(word);
  write_file_atomically(out, bytes +
                                 "valid = 1  # volume info valid\nfilename = none\n"
                                 "volume = 256 256 256\nvoxelsize = 1 1 1\nxras   = -1 0 0\n"
                                 "yras   = 0 0 -1\nzras   = 0 1 0\ncras   = 0 0 0\n");
}

}  // namespace

const MeshFormat kFreeSurfer{[](const fs::path& mesh) { return Surface(mesh).vertices(); },
                             [](const fs::path& mesh) { return Surface(mesh).triangles(); },
                             [](const fs::path& mesh, const Points& vertices, const fs::path& out) {
                               write_file_atomically(out, Surface(mesh).with(vertices));
                             },
                             write_surface};

}  // namespace voxwarp
