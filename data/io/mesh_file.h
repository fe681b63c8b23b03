// Surfaces: GIFTI, legacy VTK and FreeSurfer's. docs/files.md says which space each is in.
#pragma once

#include <filesystem>

#include "voxwarp/image.h"

namespace voxwarp {

/// In LPS millimetres.
Points read_vertices(const std::filesystem::path& mesh);

/// An InputError if the name is that of another kind of file.
void check_mesh_output_name(const std::filesystem::path& path);

/// Writes `mesh` with other vertices, atomically. In its own format all else stays as it is, and
/// another format gets the triangles alone.
void write_moved_mesh(const std::filesystem::path& mesh, const Points& vertices_lps,
                      const std::filesystem::path& out);

}  // namespace voxwarp
