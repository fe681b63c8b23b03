#include "app/common_flags.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/input_set.h"
#include "data/io/paths.h"
#include "data/io/points_file.h"
#include "data/io/volume_file.h"
#include "data/statistics.h"
#include "data/transform/warp_image.h"
#include "data/volume_content.h"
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
  std::optional<Interpolation> interpolation;
  std::optional<float> fill;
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
  Image warped = warp_image(image, chain.transform, fixed_grid_of(chain), {interpolation, fill});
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
  std::optional<double> fill;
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
  flags.add("--out,-o", request.out, "default: warped.nii.gz, warped.png or warped_points.csv");
  flags.parse(
      "voxwarp warp --image organs.nii.gz --label --transform result/transform.nii.gz "
      "--out warped_organs.nii.gz\n"
      "voxwarp warp --image ct.nii.gz -t first.nii.gz -t second.tfm --out w.nii.gz");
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
  if (interpolation || request.is_label)
    request.interpolation = interpolation_in(interpolation.value_or("nearest"));
  if (request.is_label && !keeps_ids(request.interpolation.value()))
    throw InputError(
        "--label keeps ids, which --interpolation {} would blend\n  use nearest or label",
        *interpolation);
  request.is_label |= request.interpolation == Interpolation::label;
  request.fill = fill;
  if (request.out.empty())
    request.out = has_points                  ? "warped_points.csv"
                  : is_picture(request.image) ? "warped.png"
                                              : "warped.nii.gz";
  InputSet(request.transforms).refuse_to_replace(request.out);
  InputSet({request.image, request.ddf, request.points, request.reference})
      .refuse_to_replace(request.out);
  if (has_points) check_points_output_name(request.out);
  if (!has_points && !is_picture(request.out)) check_volume_output_name(request.out);
  make_output_folder(request.out.parent_path());
  cpu::use_threads(cpu::available_cores());
  has_points ? warp_points(request) : warp_volume(request);
  log_info("wrote {}", request.out.string());
  return kExitDone;
}

}  // namespace voxwarp
