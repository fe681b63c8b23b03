// voxwarp transform: joins, inverts and converts the files of transforms.
#include "app/common_flags.h"

#include <algorithm>
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/log.h"

#include "data/io/input_set.h"
#include "data/io/paths.h"
#include "data/io/volume_file.h"
#include "data/transform/warp_image.h"

namespace voxwarp {

int run_transform(Flags& flags) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  fs::path out;
  fs::path reference;
  fs::path moving;
  bool inverts = false;
  std::optional<std::string> from;
  std::optional<std::string> to;
  flags.require("TRANSFORM", files,
                "one, or a chain: a point goes through the first, then the next");
  flags.require("--out,-o", out,
                "a matrix (.tfm, .txt, .mat, .h5, .lta) or a field (.nii.gz, .nrrd)");
  flags.add("--invert", inverts, "write the inverse");
  flags.add("--reference,-r", reference,
            "the result's fixed scan, on whose grid a field is written");
  flags.add("--moving,-m", moving,
            "the result's moving scan. With --invert --from fsl, give the input's fixed and moving "
            "scans");
  flags.add("--from", from, kFromHelp);
  flags.add("--to", to,
            "the format to write: itk, fsl, lta or niftyreg (default: itk, or lta for .lta)");
  flags.parse(
      "voxwarp transform first.tfm second.nii.gz --reference f.nii.gz --out both.nii.gz\n"
      "voxwarp transform result/affine.tfm --invert --out back.tfm\n"
      "voxwarp transform flirt.mat --from fsl --reference f.nii.gz --moving m.nii.gz --out a.tfm");
  refuse_dicom_output(out);
  InputSet(files).refuse_to_replace(out);
  InputSet({reference, moving}).refuse_to_replace(out);
  const std::optional<Convention> source = convention_in("--from", from);
  const Convention target = convention_for(out, convention_in("--to", to));
  make_output_folder(out.parent_path());
  cpu::use_threads(cpu::available_cores());

  PairGrids grids;
  if (!reference.empty()) grids.fixed = read_volume(reference).grid;
  if (!moving.empty()) grids.moving = read_volume(moving).grid;
  const bool describe_input = !inverts || is_fsl(source);
  const StoredTransform stored =
      read_transforms(files, source, describe_input ? grids : PairGrids{grids.moving, grids.fixed});
  if (inverts && describe_input) std::swap(grids.fixed, grids.moving);
  // A field's grid is the fixed scan of the chain.
  if (std::optional<Grid>& own = inverts ? grids.moving : grids.fixed; !own) own = stored.grid;
  if (!grids.fixed && grids.moving && inverts && names_field(out) && !is_fsl(target)) {
    grids.fixed = grids.moving;
    log_info("without --reference, the inverse lies on the grid of {}",
             (moving.empty() ? files[0] : moving).string());
  }
  const Transform result = inverts ? stored.transform.inverse() : stored.transform;
  write_transform(out, result, target, grids, stored.axes);
  const auto unknown =
      grids.fixed ? std::ranges::count(voxels_beyond_fields(result, *grids.fixed), true) : 0;
  if (unknown > 0) {
    log_warning(
        "{} of the result's {} voxels lie beyond a field's grid, where it counts as zero, as in "
        "ITK\n  give voxwarp warp the original files, and it writes the fill there",
        unknown, grids.fixed->extent.voxels());
  }
  log_info("wrote {}", out.string());
  return kExitDone;
}

}  // namespace voxwarp
