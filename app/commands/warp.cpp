#include <fmt/ranges.h>

#include "app/common_flags.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "core/memory_limit.h"
#include "core/text.h"
#include "data/io/input_set.h"
#include "data/io/mesh_file.h"
#include "data/io/oriented_volume.h"
#include "data/io/paths.h"
#include "data/io/points_file.h"
#include "data/io/volume_file.h"
#include "data/statistics.h"
#include "data/transform/warp_image.h"
#include "data/transform/warp_oriented.h"
#include "data/volume_content.h"
#include "deepreg/ddf_file.h"
#include "engine/groups/series.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

struct WarpRequest {
  fs::path image;
  std::vector<fs::path> transforms;
  std::optional<Convention> from;
  fs::path ddf;
  fs::path reference;
  fs::path points;
  fs::path out;
  PointSpace point_space = PointSpace::lps;
  std::optional<Interpolation> interpolation;
  std::optional<float> fill;
  bool is_label = false;
  fs::path mesh;
  fs::path motion;
  /// As --spacing gave it.
  std::vector<std::string> spacing;
  std::optional<std::string> kind;
  std::optional<ComponentAxes> axes;
};

/// With the reference's grid, if there is one, in place of its own.
StoredTransform chain_of(const WarpRequest& request, const std::optional<Grid>& moving) {
  std::optional<Grid> fixed;
  if (!request.reference.empty()) fixed = read_volume(request.reference).grid;
  StoredTransform chain;
  if (!request.transforms.empty()) {
    chain = read_transforms(request.transforms, request.from, {fixed, moving});
  } else if (request.ddf.empty()) {
    chain.grid = moving;
  } else {
    Image field = ddf_to_field(read_ddf(request.ddf, moving.value()), *moving);
    chain.grid = field.grid;
    chain.transform = Transform::displacement(std::move(field));
  }
  if (fixed) chain.grid = fixed;
  if (chain.grid && moving) chain.transform = onto_slice(chain.transform, *chain.grid, *moving);
  return chain;
}

Grid fixed_grid_of(const StoredTransform& chain) {
  if (chain.grid) return *chain.grid;
  throw InputError(
      "a matrix does not say which grid the result is on\n  give the fixed scan with --reference");
}

/// Along each axis of `grid`, the spacing of the image's axis that comes closest to it.
Vec3 own_spacing_mm(const Grid& image, const Transform& transform, const Grid& grid) {
  const Matrix3 steps = Matrix3::diagonal(image.spacing_mm()) * image.lps_to_voxel().linear *
                        transform.jacobian(grid.centre_lps()) * grid.voxel_to_lps.linear;
  // In a world whose axes are the image's.
  const Orientation closest = orientation_of({grid.extent, {steps, {}}});
  Vec3 mm;
  for (int axis = 0; axis < 3; ++axis) mm[axis] = image.spacing_mm()[closest.lps_axis[axis]];
  return mm;
}

Vec3 spacing_in(const std::vector<std::string>& words) {
  Vec3 mm;
  for (std::size_t axis = 0; axis < 3 && (words.size() == 1 || words.size() == 3); ++axis)
    mm[static_cast<int>(axis)] = to_number<double>(words[axis % words.size()]).value_or(0);
  if (std::min({mm.x, mm.y, mm.z}) > 0 && std::isfinite(length(mm))) return mm;
  throw InputError(
      "--spacing is {}\n  expected one voxel size in millimetres, three of them, or the word own "
      "for the image's voxel size",
      fmt::join(words, ","));
}

Grid grid_of_result(const WarpRequest& request, const StoredTransform& chain, const Image& image) {
  Grid grid = fixed_grid_of(chain);
  if (!request.spacing.empty())
    grid = with_spacing(grid, request.spacing == std::vector<std::string>{"own"}
                                  ? own_spacing_mm(image.grid, chain.transform, grid)
                                  : spacing_in(request.spacing));
  require_memory(4.0 * static_cast<double>(grid.extent.voxels()) * image.channels,
                 fmt::format("a result of {} x {}", to_string(grid.extent), image.channels),
                 "choose a wider --spacing");
  return grid;
}

/// The median of its outermost pixels: white around a section, and black around a radiograph.
float border_of(const Image& picture) {
  std::vector<float> values;
  const Extent extent = picture.extent();
  for (int j = 0; j < extent.j; ++j) {
    const bool is_edge = j == 0 || j + 1 == extent.j;
    for (int i = 0; i < extent.i; i += is_edge ? 1 : std::max(extent.i - 1, 1))
      values.push_back(picture.at(i, j, 0));
  }
  return bracket_percentile(values, 50).below;
}

void warp_volume(WarpRequest request) {
  const bool is_photograph = is_picture(request.image) && !request.is_label;
  Image image = is_photograph ? read_volume(request.image) : read_volume_with_ids(request.image);
  if (is_photograph && !request.fill) request.fill = border_of(image);
  if (is_photograph && image.channels > 1 && !request.interpolation)
    request.interpolation = Interpolation::linear;
  const StoredTransform chain = chain_of(request, image.grid);
  const Interpolation interpolation =
      choose_interpolation(image, request.interpolation, request.image.string());
  const bool is_label = request.is_label || (!request.interpolation && keeps_ids(interpolation));
  const std::optional<float> fill = request.is_label ? request.fill.value_or(0) : request.fill;
  if (!request.ddf.empty()) image = with_border(image, fill ? *fill : background_of(image));
  const Grid grid = grid_of_result(request, chain, image);
  Image warped = request.motion.empty()
                     ? warp_image(image, chain.transform, grid, {interpolation, fill})
                     : warp_series(image, request.image, request.motion, chain.transform, grid,
                                   {interpolation, fill});
  if (is_picture(request.out) && has_whole_values(image)) {
    // Fractions, or a spline's overshoot, would cost the picture its type.
    const ValueRange range = value_range(image);
    for (float& value : warped.values) {
      if (value != fill) value = std::round(std::clamp(value, range.low, range.high));
    }
  }
  if (is_label || (keeps_ids(interpolation) && looks_like_labels(image)))
    warn_of_lost_ids(image, warped, request.image.string());
  write_volume(request.out, warped, is_label ? VolumeKind::label : VolumeKind::image);
}

void warp_components(const WarpRequest& request) {
  OrientedVolume volume =
      (request.kind == "vector" ? read_vectors : read_tensors)(request.image, request.axes);
  const StoredTransform chain = chain_of(request, volume.image.grid);
  volume.image = warp_oriented(volume.image, chain.transform,
                               grid_of_result(request, chain, volume.image), request.interpolation);
  write_oriented(request.out, std::move(volume));
}

std::optional<Grid> moving_grid_of(const WarpRequest& request) {
  if (request.image.empty()) return std::nullopt;
  return read_volume(request.image).grid;
}

/// From the moving scan's world to the fixed one's.
void carry(PointTable& table, const StoredTransform& chain, const fs::path& file) {
  table.points_lps = chain.transform.inverse()(table.points_lps);
  if (chain.grid) {
    warn_of_points_outside(file, table, *chain.grid, "land outside the fixed scan's grid",
                           "no field is known there, so they follow its overall motion");
  }
}

void warp_mesh(const WarpRequest& request) {
  const std::optional<Grid> moving = moving_grid_of(request);
  if (!moving && !request.ddf.empty())
    throw InputError("a mesh with --ddf needs the grid of its image\n  give it with --image");
  PointTable vertices{read_vertices(request.mesh)};
  carry(vertices, chain_of(request, moving), request.mesh);
  write_moved_mesh(request.mesh, vertices.points_lps, request.out);
}

void warp_points(const WarpRequest& request) {
  const bool in_millimetres =
      request.point_space == PointSpace::lps || request.point_space == PointSpace::ras;
  const std::optional<Grid> moving = moving_grid_of(request);
  if (!moving && !(in_millimetres && request.ddf.empty())) {
    throw InputError(
        "points in voxels, and points with --ddf, need the grid of their image\n  give "
        "the moving image with --image");
  }
  const StoredTransform chain = chain_of(request, moving);
  PointTable table = read_points(request.points, request.point_space, moving, chain.axes);
  carry(table, chain, request.points);
  write_points(request.out, table, request.point_space,
               in_millimetres ? Grid{} : fixed_grid_of(chain));
}

fs::path usual_output(const WarpRequest& request) {
  if (!request.mesh.empty()) return "warped_" + request.mesh.filename().string();
  if (!request.points.empty()) return "warped_points.csv";
  return is_picture(request.image) ? "warped.png" : "warped.nii.gz";
}

void check_output(const WarpRequest& request) {
  refuse_dicom_output(request.out);
  InputSet(request.transforms).refuse_to_replace(request.out);
  InputSet({request.image, request.ddf, request.points, request.reference, request.mesh})
      .refuse_to_replace(request.out);
  if (!request.mesh.empty()) return check_mesh_output_name(request.out);
  if (!request.points.empty()) return check_points_output_name(request.out);
  if (!is_picture(request.out) || request.kind) check_volume_output_name(request.out);
}

}  // namespace

int run_warp(Flags& flags) {
  WarpRequest request;
  std::string point_space = "lps";
  std::optional<std::string> from;
  std::optional<std::string> interpolation;
  std::optional<double> fill;
  std::vector<std::string> spacing;
  std::optional<std::string> axes;
  flags.add("--image,-i", request.image, "the moving image, or its label");
  flags.add("--transform,-t", request.transforms,
            "an ITK displacement field, as predict writes, or a matrix. A point goes through the "
            "first one given, then the next");
  flags.add("--from", from, kFromHelp);
  flags.add("--ddf,-d", request.ddf, "a DeepReg field instead: 4D, in voxels along i, j, k");
  flags.add("--reference,-r", request.reference,
            "a scan with the result's grid (default: the field's)");
  flags.add("--label", request.is_label, "it is a label map, whatever it looks like: keep its ids");
  flags.add("--interpolation", interpolation,
            "linear (default for a scan), nearest (for labels), cubic, or label for ids with "
            "smooth edges");
  flags.add("--fill", fill, kFillHelp);
  flags.add("--points", request.points, "carry these points of the moving image instead: a CSV");
  flags.add("--points_space", point_space, "lps (default), ras, voxel0 or voxel1");
  flags.add("--mesh", request.mesh, "carry this surface instead: GIFTI, VTK or FreeSurfer's");
  flags.add("--motion", request.motion,
            "the folder that register --series wrote: also correct each frame's motion");
  flags.add("--spacing", spacing,
            "of the result, in mm: one number, three, or own for the image's");
  flags.add("--kind", request.kind, "vector or tensor: turn the image's values with the tissue");
  flags.add("--axes", axes, "with --kind: what the components lie along: lps, ras, voxel or fsl");
  flags.add("--out,-o", request.out, "default: warped.nii.gz, warped.png or warped_points.csv");
  flags.parse(
      "voxwarp warp --image organs.nii.gz --label --transform result/transform.nii.gz "
      "--out warped_organs.nii.gz\n"
      "voxwarp warp --image ct.nii.gz -t first.nii.gz -t second.tfm --out w.nii.gz\n"
      "voxwarp warp --image bold.nii.gz --motion corrected -t result/transform.nii.gz --spacing "
      "own --out in_t1.nii.gz\n"
      "voxwarp warp --mesh lh.white -t result/transform.nii.gz --out lh.white.gii");
  flags.refuse_with("--ddf", {"--transform", "--from"});
  for (const std::string_view places : {"--points", "--mesh"})
    flags.refuse_with(places,
                      {"--label", "--interpolation", "--fill", "--motion", "--spacing", "--kind"});
  flags.allow_one_of({"--points", "--mesh"});
  flags.refuse_with("--kind", {"--label", "--fill", "--motion", "--ddf"});
  flags.refuse_with("--motion", {"--ddf"});
  flags.require_for("--kind", {"--axes"});
  flags.require_for("--transform", {"--from"});
  if (request.kind)
    position_among("--kind", *request.kind = to_lower_case(*request.kind), {"vector", "tensor"});
  if (axes)
    request.axes = static_cast<ComponentAxes>(
        position_among("--axes", to_lower_case(*axes), kComponentAxesNames));
  for (const Setting& word : list_of(spacing).children) request.spacing.push_back(word.text);
  if (flags.given("--spacing") && request.spacing != std::vector<std::string>{"own"})
    spacing_in(request.spacing);
  request.point_space =
      static_cast<PointSpace>(position_among("--points_space", point_space, kPointSpaceNames));
  if (request.transforms.empty() && request.ddf.empty() && request.motion.empty()) {
    throw InputError("there is no field to warp by\n  give --transform, or --ddf for DeepReg's");
  }
  const bool has_points = !request.points.empty();
  if (request.image.empty() && !has_points && request.mesh.empty()) {
    throw InputError("there is nothing to warp\n  give --image, --points or --mesh");
  }
  if (flags.given("--points_space") && !has_points) {
    throw InputError("--points_space is for points\n  give --points, or leave it out");
  }
  request.from = convention_in("--from", from);
  if (interpolation || request.is_label)
    request.interpolation = interpolation_in(interpolation.value_or("nearest"));
  if (request.is_label && !keeps_ids(request.interpolation.value()))
    throw InputError(
        "--label keeps ids, which --interpolation {} would blend\n  use nearest or label",
        *interpolation);
  request.is_label |= request.interpolation == Interpolation::label;
  if (request.kind && request.is_label)
    throw InputError("--interpolation label is for ids, and not for a {}", *request.kind);
  request.fill = fill;
  if (request.out.empty()) request.out = usual_output(request);
  check_output(request);
  make_output_folder(request.out.parent_path());
  cpu::use_threads(cpu::available_cores());
  has_points              ? warp_points(request)
  : !request.mesh.empty() ? warp_mesh(request)
  : request.kind          ? warp_components(request)
                          : warp_volume(request);
  log_info("wrote {}", request.out.string());
  return kExitDone;
}

}  // namespace voxwarp
