// voxwarp score: register's table and report, for transforms that any tool has made.
#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "core/error.h"
#include "data/io/input_file.h"

namespace voxwarp {

int run_score(Flags& flags) {
  const PredictionFlags pair_flags(flags);
  Paths chain;
  std::filesystem::path results;
  std::optional<std::string> from;
  DeviceFlags devices;
  flags.add("--transform,-t", chain, "from fixed to moving points, or a chain of them");
  flags.add("--transforms", results, "with --pairs: a folder that has <pair>/transform.nii.gz");
  flags.add("--from", from, kFromHelp);
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp score --fixed f.nii.gz --moving m.nii.gz --transform warp.nii.gz affine.mat --out "
      "scored\n"
      "voxwarp score --pairs pairs.csv --transforms results --out scored");
  flags.allow_one_of({"--transform", "--transforms"});
  flags.require_for("--pairs", {"--transforms"});
  flags.require_for("--save", {"--fill"});
  if (chain.empty() && results.empty())
    throw InputError(
        "there is no transform to score\n  give --transform, or --pairs and --transforms");
  if (!results.empty() && !is_directory(results))
    throw InputError(
        "--transforms {} is not a folder\n  it holds <pair>/transform.nii.gz for each pair",
        results.string());
  for (const std::filesystem::path& file : chain) check_readable(file);

  PredictionPlan plan =
      pair_flags.plan({.transform = false, .warped_image = false, .warped_label = false});
  for (PairTask& task : plan.pairs)
    task.initial = {results.empty() ? chain : Paths{results / task.files.id / kTransformFile},
                    convention_in("--from", from)};
  Job job = job_without_network(devices, plan);
  return predict_on_console(plan, given_transforms(), job);
}

}  // namespace voxwarp
