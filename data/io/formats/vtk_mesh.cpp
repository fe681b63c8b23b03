// Legacy VTK. The points must be replaced where they lie, which ITK's reader cannot do. It also
// trusts each cell's count, and crashes on a damaged one.
#include <fmt/format.h>

#include <sstream>

#include "core/log.h"
#include "core/text.h"
#include "data/geometry/grid.h"
#include "data/io/atomic_file.h"
#include "data/io/formats/meshes.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

class VtkFile {
 public:
  explicit VtkFile(const fs::path& path)
      : bytes_(read_input_file(path, "surface", kMostMeshBytes)) {
    std::istringstream text(bytes_);
    std::string line;
    std::getline(text, line);
    if (!line.starts_with("# vtk DataFile")) refuse_mesh(path);
    // Slicer says so in the title, if a mesh is not in LPS.
    std::getline(text, line);
    if (line.find("SPACE=RAS") != std::string::npos) to_lps_ = kRasToLps;
    text >> line;
    is_binary_ = to_lower_case(line) == "binary";
    while (text >> line && to_lower_case(line) != "points") continue;
    std::size_t count = 0;
    text >> count;
    std::getline(text, line);
    const std::string type = to_lower_case(trimmed(line));
    is_double_ = type == "double";
    if (!text || (!is_double_ && type != "float") || count > bytes_.size()) refuse_mesh(path);
    first_ = text.tellg();
    for (std::size_t n = 0; n < count && text; ++n)
      vertices_.push_back(to_lps_({next_number(text), next_number(text), next_number(text)}));
    if (!text) refuse_mesh(path);
    end_ = text.eof() ? bytes_.size() : static_cast<std::size_t>(text.tellg());
  }

  const Points& vertices() const { return vertices_; }
  bool has_normals() const { return bytes_.find("\nNORMALS ", end_) != std::string::npos; }

  /// None if it has other cells too, or keeps them in the offsets of version 5.
  Triangles triangles(const fs::path& path) const {
    for (const char* other : {"\nOFFSETS ", "\nLINES ", "\nVERTICES ", "\nTRIANGLE_STRIPS "}) {
      if (bytes_.find(other, end_) != std::string::npos) return {};
    }
    std::istringstream text(bytes_.substr(std::min(bytes_.find("POLYGONS ", end_), bytes_.size())));
    std::string line;
    std::size_t count = 0;
    std::size_t numbers = 0;
    if (!std::getline(text >> line >> count >> numbers, line) || numbers != 4 * count) return {};
    Triangles all;
    for (std::size_t n = 0; n < numbers; ++n) {
      const std::int32_t number = next_index(text);
      if (!text || (n % 4 == 0 && number != 3)) refuse_mesh(path);
      if (n % 4 > 0) all.push_back(number);
    }
    return all;
  }

  std::string with(const Points& vertices_lps) const {
    std::string block;
    for (const Vec3& vertex : vertices_lps) {
      for (int axis = 0; axis < 3; ++axis) {
        const double value = to_lps_(vertex)[axis];
        block += !is_binary_  ? fmt::format("{:.9g}{}", value, axis < 2 ? ' ' : '\n')
                 : is_double_ ? big_endian_bytes(value)
                              : big_endian_bytes(static_cast<float>(value));
      }
    }
    if (!is_binary_) block.pop_back();
    return bytes_.substr(0, first_) + block + bytes_.substr(end_);
  }

 private:
  double next_number(std::istream& text) const {
    double number = 0;
    if (!is_binary_) return text >> number ? number : 0;
    std::string bytes(is_double_ ? 8 : 4, '\0');
    text.read(bytes.data(), std::ssize(bytes));
    return is_double_ ? big_endian_number<double>(bytes) : big_endian_number<float>(bytes);
  }

  std::int32_t next_index(std::istream& text) const {
    std::int32_t index = 0;
    if (!is_binary_) return text >> index ? index : 0;
    std::string bytes(4, '\0');
    text.read(bytes.data(), std::ssize(bytes));
    return big_endian_number<std::int32_t>(bytes);
  }

  std::string bytes_;
  Affine to_lps_;
  bool is_binary_ = false;
  bool is_double_ = false;
  Points vertices_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

void write_moved(const fs::path& mesh, const Points& vertices, const fs::path& out) {
  const VtkFile file(mesh);
  if (file.has_normals())
    log_warning("the normals in {} are copied and not turned\n  compute them again from {}",
                mesh.string(), out.string());
  write_file_atomically(out, file.with(vertices));
}

void write_vtk(const Points& vertices, const Triangles& triangles, const fs::path& out) {
  std::string text = fmt::format(
      "# vtk DataFile Version 4.2\nvoxwarp SPACE=LPS\nASCII\nDATASET POLYDATA\nPOINTS {} float\n",
      vertices.size());
  for (const auto& [x, y, z] : vertices) text += fmt::format("{:.9g} {:.9g} {:.9g}\n", x, y, z);
  text += fmt::format("POLYGONS {} {}\n", triangles.size() / 3, triangles.size() / 3 * 4);
  for (std::size_t n = 0; n < triangles.size(); n += 3)
    text += fmt::format("3 {} {} {}\n", triangles[n], triangles[n + 1], triangles[n + 2]);
  write_file_atomically(out, text);
}

}  // namespace

const MeshFormat kVtk{[](const fs::path& mesh) { return VtkFile(mesh).vertices(); },
                      [](const fs::path& mesh) { return VtkFile(mesh).triangles(mesh); },
                      write_moved, write_vtk};

}  // namespace voxwarp
