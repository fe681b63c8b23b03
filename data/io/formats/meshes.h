// ITK's mesh writers keep one array of data, and drop GIFTI's metadata and FreeSurfer's footer. So
// a mesh is moved by replacing the coordinates in a copy of its own file.
#pragma once

#include <bit>
#include <cstring>
#include <filesystem>

#include "voxwarp/image.h"

namespace voxwarp {

/// Three vertices for each.
using Triangles = std::vector<std::int32_t>;

/// Points are in LPS millimetres.
struct MeshFormat {
  using Path = std::filesystem::path;

  Points (*vertices)(const Path& mesh);
  /// None if it has other cells.
  Triangles (*triangles)(const Path& mesh);
  void (*write_moved)(const Path& mesh, const Points& vertices, const Path& out);
  void (*write)(const Points& vertices, const Triangles& triangles, const Path& out);
};

extern const MeshFormat kGifti;
extern const MeshFormat kVtk;
extern const MeshFormat kFreeSurfer;

constexpr std::size_t kMostMeshBytes = std::size_t{2} << 30;

[[noreturn]] void refuse_mesh(const std::filesystem::path& path);

template <class Number>
std::string big_endian_bytes(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  static_assert(std::endian::native == std::endian::little);
  return {bytes.rbegin(), bytes.rend()};
}

/// From the start of `bytes`, which must be long enough.
template <class Number>
Number big_endian_number(std::string_view bytes) {
  std::array<char, sizeof(Number)> own{};
  std::copy_n(bytes.begin(), own.size(), own.rbegin());
  return std::bit_cast<Number>(own);
}

}  // namespace voxwarp
