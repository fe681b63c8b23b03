#include "app/common_flags.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/paths.h"
#include "data/io/points_file.h"
#include "data/io/volume_file.h"
#include "deepreg/ddf_file.h"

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
  ResampleOptions sampling;
  bool is_label = false;
};

/// With the reference's grid, if there is one, in place of its own.
StoredTransform chain_of(const WarpRequest& request, const std::optional<Grid>& moving) {
  std::optional<Grid> fixed;
  if (!request.reference.empty()) fixed = read_volume(request.reference).grid;
  StoredTransform chain;
  if (request.ddf.empty()) {
    chain = read_transforms(request.transforms, request.from, {fixed, moving});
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

void warp_image(const WarpRequest& request) {
  const bool keeps_ids =
      request.is_label || request.sampling.interpolation == Interpolation::nearest;
  Image image = keeps_ids ? read_volume_with_ids(request.image) : read_volume(request.image);
  const StoredTransform chain = chain_of(request, image.grid);
  if (!request.ddf.empty()) image = with_border(image, request.sampling.fill);
  write_volume(request.out,
               resample(image, chain.transform, fixed_grid_of(chain), request.sampling),
               request.is_label ? VolumeKind::label : VolumeKind::image);
}

void warp_points(const WarpRequest& request) {
  const bool in_millimetres =
      request.point_space == PointSpace::lps || request.point_space == PointSpace::ras;
  std::optional<Grid> moving;
  if (!request.image.empty()) moving = read_volume(request.image).grid;
  if (!moving && !(in_millimetres && request.ddf.empty())) {
    throw InputError(
        "points in voxels, and points with --ddf, need the grid of their image\n  give "
        "the moving image with --image");
  }
  const StoredTransform chain = chain_of(request, moving);
  PointTable table = read_points(request.points, request.point_space, moving, chain.axes);
  table.points_lps = chain.transform.inverse()(table.points_lps);
  if (chain.grid) {
    warn_of_points_outside(request.points, table, *chain.grid, "land outside the fixed scan's grid",
                           "no field is known there, so they follow its overall motion");
  }
  write_points(request.out, table, request.point_space,
               in_millimetres ? Grid{} : fixed_grid_of(chain));
}

}  // namespace

int run_warp(Flags& flags) {
  WarpRequest request;
  std::string point_space = "lps";
  std::optional<std::string> from;
  std::optional<std::string> interpolation;
  double fill = 0;
  flags.add("--image,-i", request.image, "the moving image, or its label");
  flags.add("--transform,-t", request.transforms,
            "an ITK displacement field, as predict writes, or a matrix. A point goes through the "
            "first one given, then the next");
  flags.add("--from", from, "whose they are, if they do not say: itk, fsl, lta or niftyreg");
  flags.add("--ddf,-d", request.ddf, "a DeepReg field instead: 4D, in voxels along i, j, k");
  flags.add("--reference,-r", request.reference,
            "a scan with the result's grid (default: the field's)");
  flags.add("--label", request.is_label, "keep label ids, by taking the nearest voxel");
  flags.add("--interpolation", interpolation,
            "linear (default), nearest, cubic, or label for ids with smooth edges");
  flags.add("--fill", fill, "the value beyond the image's edge (default 0)");
  flags.add("--points", request.points, "carry these points of the moving image instead: a CSV");
  flags.add("--points_space", point_space, "lps (default), ras, voxel0 or voxel1");
  flags.add("--out,-o", request.out, "default: warped.nii.gz, or warped_points.csv");
  flags.parse(
      "voxwarp warp --image organs.nii.gz --label --transform result/transform.nii.gz "
      "--out warped_organs.nii.gz\n"
      "voxwarp warp --image ct.nii.gz -t first.nii.gz -t second.tfm --fill -1000 --out w.nii.gz");
  flags.refuse_with("--ddf", {"--transform", "--from"});
  flags.refuse_with("--points", {"--label", "--interpolation", "--fill"});
  request.point_space =
      static_cast<PointSpace>(position_among("--points_space", point_space, kPointSpaceNames));
  if (request.transforms.empty() && request.ddf.empty()) {
    throw InputError("there is no field to warp by\n  give --transform, or --ddf for DeepReg's");
  }
  const bool has_points = !request.points.empty();
  if (request.image.empty() && !has_points) {
    throw InputError("there is nothing to warp\n  give --image or --points");
  }
  if (flags.given("--points_space") && !has_points) {
    throw InputError("--points_space is for points\n  give --points, or leave it out");
  }
  request.from = convention_in("--from", from);
  const Interpolation chosen =
      interpolation_in(interpolation.value_or(request.is_label ? "nearest" : "linear"));
  if (request.is_label && (chosen == Interpolation::linear || chosen == Interpolation::cubic))
    throw InputError(
        "--label keeps ids, which --interpolation {} would blend\n  use nearest or label",
        *interpolation);
  request.is_label |= chosen == Interpolation::label;
  request.sampling = {chosen, static_cast<float>(fill)};
  if (request.out.empty()) request.out = has_points ? "warped_points.csv" : "warped.nii.gz";
  refuse_to_replace(request.out, request.transforms);
  refuse_to_replace(request.out, {request.image, request.ddf, request.points, request.reference});

  if (!has_points) check_volume_output_name(request.out);
  make_output_folder(request.out.parent_path());
  cpu::use_threads(cpu::available_cores());
  has_points ? warp_points(request) : warp_image(request);
  log_info("wrote {}", request.out.string());
  return kExitDone;
}

}  // namespace voxwarp
