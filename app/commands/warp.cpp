#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/paths.h"
#include "data/io/points_file.h"
#include "data/io/volume_file.h"
#include "data/transform/grid_transform.h"
#include "deepreg/ddf_file.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

struct WarpRequest {
  fs::path image;
  fs::path transform;
  fs::path ddf;
  fs::path points;
  fs::path out;
  PointSpace point_space = PointSpace::lps;
  bool is_label = false;
};

Image field_of(const WarpRequest& request, const Grid& image_grid) {
  if (request.ddf.empty()) return read_field(request.transform);
  return ddf_to_field(read_ddf(request.ddf, image_grid), image_grid);
}

void warp_image(const WarpRequest& request) {
  Image image = read_volume(request.image);
  Image field = field_of(request, image.grid);
  const Grid fixed = field.grid;
  if (!request.ddf.empty()) image = with_zero_border(image);
  const auto interpolation = request.is_label ? Interpolation::nearest : Interpolation::linear;
  write_volume(request.out,
               resample(image, Transform::displacement(std::move(field)), fixed, {interpolation}),
               request.is_label ? VolumeKind::label : VolumeKind::image);
}

void warp_points(const WarpRequest& request) {
  const bool in_millimetres =
      request.point_space == PointSpace::lps || request.point_space == PointSpace::ras;
  if (request.image.empty() && !(in_millimetres && request.ddf.empty())) {
    throw InputError(
        "points in voxels, and points with --ddf, need the grid of their image\n  give "
        "the moving image with --image");
  }
  // Without their image, the points are read against a grid that holds any of them.
  constexpr int kReachMm = 1'000'000;
  const Grid grid = request.image.empty() ? Grid{Extent::cube(2 * kReachMm),
                                                 Affine::translation(Vec3::all(-kReachMm))}
                                          : read_volume(request.image).grid;
  Image field = field_of(request, grid);
  const Grid fixed = field.grid;
  const Transform to_fixed = Transform::displacement(std::move(field)).inverse();
  write_points(request.out, to_fixed(read_points(request.points, request.point_space, grid)),
               request.point_space, fixed);
}

}  // namespace

int run_warp(Flags& flags) {
  WarpRequest request;
  std::string point_space = "lps";
  flags.add("--image,-i", request.image, "the moving image, or its label");
  flags.add("--transform,-t", request.transform, "an ITK displacement field, as predict writes");
  flags.add("--ddf,-d", request.ddf, "a DeepReg field instead: 4D, in voxels along i, j, k");
  flags.add("--label", request.is_label, "keep label ids, by taking the nearest voxel");
  flags.add("--points", request.points, "carry these points of the moving image instead: a CSV");
  flags.add("--points_space", point_space, "lps (default), ras, voxel0 or voxel1");
  flags.add("--out,-o", request.out, "default: warped.nii.gz, or warped_points.csv");
  flags.parse(
      "voxwarp warp --image organs.nii.gz --label --transform result/transform.nii.gz "
      "--out warped_organs.nii.gz");
  flags.allow_one_of({"--transform", "--ddf"});
  flags.allow_one_of({"--label", "--points"});
  request.point_space =
      static_cast<PointSpace>(position_among("--points_space", point_space, kPointSpaceNames));
  if (request.transform.empty() && request.ddf.empty()) {
    throw InputError("there is no field to warp by\n  give --transform, or --ddf for DeepReg's");
  }
  const bool has_points = !request.points.empty();
  if (request.image.empty() && !has_points) {
    throw InputError("there is nothing to warp\n  give --image or --points");
  }
  if (flags.given("--points_space") && !has_points) {
    throw InputError("--points_space is for points\n  give --points, or leave it out");
  }
  if (request.out.empty()) request.out = has_points ? "warped_points.csv" : "warped.nii.gz";
  for (const fs::path& input : {request.image, request.transform, request.ddf, request.points}) {
    std::error_code missing;
    if (fs::equivalent(input, request.out, missing)) {
      throw InputError("--out would replace the input {}\n  choose another name", input.string());
    }
  }

  if (!has_points) check_volume_output_name(request.out);
  make_output_folder(request.out.parent_path());
  cpu::use_threads(cpu::available_cores());
  has_points ? warp_points(request) : warp_image(request);
  log_info("wrote {}", request.out.string());
  return kExitDone;
}

}  // namespace voxwarp
