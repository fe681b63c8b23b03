// Grids, volumes and transforms.
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/error.h"
#include "core/text.h"
#include "data/geometry/grid.h"
#include "data/io/formats/voxels.h"
#include "data/io/volume_file.h"
#include "data/metrics/metrics.h"
#include "data/transform/warp_image.h"
#include "data/volume_content.h"
#include "engine/prediction/prediction.h"
#include "python/native/background_task.h"
#include "python/native/bindings.h"
#include "workflow/values.h"

namespace voxwarp::python {
namespace {

namespace fs = std::filesystem;

/// The first three of a 4x4 matrix.
using Rows = std::array<std::array<double, 4>, 3>;
using Sizes = std::array<int, 3>;

Affine from_rows(const Rows& rows) {
  Affine map;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) map.linear.columns[column][row] = rows[row][column];
    map.offset[row] = rows[row][3];
  }
  return map;
}

Rows to_rows(const Affine& map) {
  const auto& [i, j, k] = map.linear.columns;
  return {{{i.x, j.x, k.x, map.offset.x},
           {i.y, j.y, k.y, map.offset.y},
           {i.z, j.z, k.z, map.offset.z}}};
}

Volume empty_volume(const std::string& name, const Grid& grid, int channels) {
  // For the limits that files have.
  volume_of_sizes(name, {grid.extent.i, grid.extent.j, grid.extent.k, channels});
  return {name, Image::filled(grid, 0, channels)};
}

/// As [i, j, k, channel].
nb::ndarray<nb::numpy, float> view_of(Volume& volume) {
  const Extent extent = volume.image.extent();
  const Index channels = volume.image.channels;
  const auto size = [](Index count) { return static_cast<std::size_t>(count); };
  return {volume.image.values.data(),
          {size(extent.i), size(extent.j), size(extent.k), size(channels)},
          {},
          {channels, channels * extent.stride(1), channels * extent.stride(2), 1}};
}

void bind_volumes(nb::module_& module) {
  nb::class_<Grid>(module, "Grid")
      .def_static("make",
                  [](const std::string& name, const Sizes& shape, const Rows& to_lps, int axes) {
                    const Grid grid{{shape[0], shape[1], shape[2]}, from_rows(to_lps), axes};
                    check_grid(grid, name);
                    return grid;
                  })
      .def("with_nifti_header",
           [](Grid grid, int code, const std::array<double, 3>& pixdim_mm) {
             note_nifti_header(grid, code, {pixdim_mm[0], pixdim_mm[1], pixdim_mm[2]});
             return grid;
           })
      .def_prop_ro("sform_code", [](const Grid& grid) { return static_cast<int>(grid.world); })
      .def_prop_ro("shape",
                   [](const Grid& grid) {
                     return Sizes{grid.extent.i, grid.extent.j, grid.extent.k};
                   })
      .def_prop_ro("to_lps", [](const Grid& grid) { return to_rows(grid.voxel_to_lps); })
      .def_ro("axes", &Grid::file_axes);
  nb::class_<Volume>(module, "Volume")
      .def_static("empty", empty_volume)
      .def_static("in_file",
                  [](const fs::path& path) {
                    return Volume{path.string(), {}, path};
                  })
      .def_static("read",
                  [](const fs::path& path, bool keeps_ids) {
                    return in_background([&] {
                      return Volume{path.string(),
                                    keeps_ids ? read_volume_with_ids(path) : read_volume(path)};
                    });
                  })
      .def("write",
           [](const Volume& volume, const fs::path& path, bool is_label) {
             BackgroundTask().run(
                 [&] { (is_label ? write_label : write_image)(path, volume.image); });
           })
      .def_prop_ro("grid", [](const Volume& volume) { return volume.image.grid; })
      .def_prop_ro("array", view_of, nb::rv_policy::reference_internal)
      .def_prop_rw(
          "large_ids", [](const Volume& volume) { return volume.image.large_ids; },
          [](Volume& volume, std::vector<LabelId> ids) {
            volume.image.large_ids = std::move(ids);
          });
}

auto load(const std::vector<fs::path>& paths, const std::optional<std::string>& from,
          const std::optional<Grid>& fixed, const std::optional<Grid>& moving) {
  return in_background([&] {
    StoredTransform stored =
        read_transforms(paths, convention_in("convention", from), {fixed, moving});
    return std::tuple(std::move(stored.transform), stored.grid, stored.axes);
  });
}

void save(const Transform& transform, const fs::path& path, const std::optional<std::string>& to,
          const std::optional<Grid>& fixed, const std::optional<Grid>& moving, int axes) {
  BackgroundTask().run([&] {
    const Transform saved = names_field(path) && fixed
                                ? Transform::displacement(field_to_save(transform, *fixed))
                                : transform;
    write_transform(path, saved, convention_for(path, convention_in("convention", to)),
                    {fixed, moving}, axes);
  });
}

/// The result, and whether it has kept the volume's values. That is used up.
std::pair<Volume, bool> warped(const Transform& transform, Volume& volume, const Grid& grid,
                               const std::optional<std::string>& asked, std::optional<float> fill) {
  return in_background([&] {
    const Interpolation interpolation = choose_interpolation(
        volume.image, asked ? std::optional(interpolation_in(*asked)) : std::nullopt, volume.name);
    Image result = warp_image(volume.image, onto_slice(transform, grid, volume.image.grid),
                              nearest_orthogonal(grid), {interpolation, fill});
    if (keeps_ids(interpolation) && looks_like_labels(volume.image))
      warn_of_lost_ids(volume.image, result, volume.name);
    return std::pair(Volume{volume.name, std::move(result)}, keeps_ids(interpolation));
  });
}

void move_points(const Transform& transform,
                 const nb::ndarray<double, nb::shape<-1, 3>, nb::c_contig, nb::device::cpu>& xyz) {
  const std::span<Vec3> points(reinterpret_cast<Vec3*>(xyz.data()), xyz.shape(0));
  BackgroundTask().run(
      [&] { std::ranges::copy(transform(Points(points.begin(), points.end())), points.begin()); });
}

}  // namespace

void bind_transforms(nb::module_& module) {
  bind_volumes(module);
  nb::class_<Transform>(module, "Transform")
      .def_static("linear", [](const Rows& rows) { return Transform(from_rows(rows)); })
      .def_static("displacement",
                  [](Volume& field) { return Transform::displacement(std::move(field.image)); })
      .def_static("load", load)
      .def("save", save)
      .def("then", &Transform::then)
      .def("inverse",
           [](const Transform& own) { return in_background([&] { return own.inverse(); }); })
      .def("matrix",
           [](const Transform& own) {
             const std::optional<Affine> map = own.as_affine();
             return map ? std::optional(to_rows(*map)) : std::nullopt;
           })
      .def("warp", warped)
      .def("move_points", move_points)
      .def("field",
           [](const Transform& own, const Grid& grid) {
             return in_background([&] { return Volume{"the field", field_to_save(own, grid)}; });
           })
      .def("jacobian", [](const Transform& own, const Grid& grid) {
        return in_background([&] {
          return Volume{"the Jacobian", jacobian_determinants(field_to_save(own, grid))};
        });
      });
}

}  // namespace voxwarp::python
