// voxwarp compare: training runs side by side.
#include "app/common_flags.h"
#include "app/program.h"
#include "core/log.h"
#include "data/io/paths.h"
#include "report/comparison_page.h"
#include "report/prediction_page.h"

namespace voxwarp {

int run_compare(Flags& flags) {
  Paths folders;
  std::filesystem::path out;
  int most_pairs = 100;
  bool overwrite = false;
  DeviceFlags devices;
  flags.require("RUN", folders,
                "the folders of the runs; each is compared with the first that has its pairs");
  flags.require("--out,-o", out, "the folder for compare.csv and report.html");
  flags.add("--max_pairs", most_pairs,
            "the most validation pairs to score each run on (default 100)");
  flags.add("--overwrite", overwrite, "replace an earlier comparison");
  declare_device_flags(flags, devices);
  flags.parse("voxwarp compare logs/lncc logs/mind --out comparison");
  if (most_pairs < 1) throw InputError("--max_pairs {}: expected at least 1", most_pairs);
  if (exists(out / kReportFile) && !exists(out / kComparisonFile))
    throw InputError("{} holds the report of another command\n  choose another --out",
                     out.string());
  if (exists(out / kComparisonFile) && !overwrite)
    throw InputError("{} holds a comparison already\n  choose another folder, or give --overwrite",
                     out.string());

  Job job = job_of_one(devices, "compare");
  const FolderLock lock(out, "--out");
  std::vector<ComparedRun> runs;
  for (const std::filesystem::path& folder : folders) {
    log_info("scoring {}", folder.string());
    runs.push_back(score_run(folder, most_pairs, job));
  }
  write_comparison(out, runs);
  const ComparedRun* shown = nullptr;
  for (const RunFigure& figure : paired_figures(runs)) {
    if (std::exchange(shown, figure.run) == figure.run) continue;
    log_info("{}: {} {:.3f}{}", figure.run->name, figure.metric->title, figure.values.mean(),
             figure.baseline != nullptr
                 ? fmt::format(", {} against {}", difference_text(figure), figure.baseline->name)
                 : "");
  }
  log_info("the results are in {}; open {} there", out.string(), kReportFile);
  return kExitDone;
}

}  // namespace voxwarp
