#include "data/io/mesh_file.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/formats/meshes.h"
#include "data/io/input_file.h"
#include "data/io/volume_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// FreeSurfer's names, such as lh.white, have no extension of their own.
const MeshFormat& format_of(const fs::path& path) {
  const std::string extension = to_lower_case(path.extension().string());
  return extension == ".gii" ? kGifti : extension == ".vtk" ? kVtk : kFreeSurfer;
}

}  // namespace

void refuse_mesh(const fs::path& path) {
  throw InputError(
      "cannot read a surface from {}\n  it is damaged, or is not GIFTI (.gii), legacy VTK polydata "
      "(.vtk) or a FreeSurfer surface",
      path.string());
}

Points read_vertices(const fs::path& mesh) {
  check_readable(mesh);
  Points vertices = format_of(mesh).vertices(mesh);
  const auto is_finite = [](const Vec3& vertex) { return std::isfinite(length(vertex)); };
  if (vertices.empty() || !std::ranges::all_of(vertices, is_finite)) refuse_mesh(mesh);
  return vertices;
}

void check_mesh_output_name(const fs::path& path) {
  constexpr std::array<std::string_view, 8> kOthers{".vtp", ".stl", ".obj", ".ply",
                                                    ".off", ".csv", ".asc", ".gz"};
  if (extension_of(path) ||
      std::ranges::count(kOthers, to_lower_case(path.extension().string())) > 0) {
    throw InputError(
        "cannot write a surface as {}\n  end the name with .gii or .vtk, or give a FreeSurfer "
        "name such as lh.white",
        path.string());
  }
}

void write_moved_mesh(const fs::path& mesh, const Points& vertices_lps, const fs::path& out) {
  check_mesh_output_name(out);
  const MeshFormat& from = format_of(mesh);
  const MeshFormat& to = format_of(out);
  if (&from == &to) return to.write_moved(mesh, vertices_lps, out);
  const Triangles triangles = from.triangles(mesh);
  const auto is_vertex = [&](std::int32_t n) { return n >= 0 && n < std::ssize(vertices_lps); };
  if (triangles.empty() || !std::ranges::all_of(triangles, is_vertex)) {
    throw InputError(
        "cannot read {} as triangles, which {} needs\n  give --out the extension of the mesh "
        "itself",
        mesh.string(), out.string());
  }
  to.write(vertices_lps, triangles, out);
  log_info("{} is in another format, so it gets the vertices and triangles alone", out.string());
}

}  // namespace voxwarp
