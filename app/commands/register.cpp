// voxwarp register: predict's inputs and outputs, with optimisation in place of a network; or the
// frames of a series.
#include <algorithm>
#include <cmath>

#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/io/input_file.h"
#include "data/io/paths.h"
#include "engine/groups/series.h"
#include "engine/optimisation/pipeline.h"
#include "report/series_page.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

int correct_on_console(const SeriesRequest& request, const DeviceFlags& devices) {
  Job job = job_of_one(devices, "--series");
  const FolderLock lock(request.folder, "--out");
  std::vector<CorrectedFrame> frames;
  job.run([&](Device& device, ReplicaGroup&) {
    cpu::use_threads(job.threads_per_replica());
    std::optional<Progress> progress;
    frames =
        correct_series(request, device,
                       {[&](int done, int count) {
                          done == 0 ? void(progress.emplace("frames", count)) : progress->advance();
                        },
                        write_series_report});
  });
  Doubts doubts;
  double total_mm = 0;
  for (std::size_t n = 0; n < frames.size(); ++n) {
    doubts.note(fmt::format("frame {}", n), frames[n].scores);
    total_mm += frames[n].framewise_mm;
  }
  doubts.conclude("motion.csv");
  const auto largest = std::ranges::max_element(frames, {}, &CorrectedFrame::framewise_mm);
  if (std::isnan(total_mm)) {
    log_info("without a linear stage, motion.csv has no shifts, turns or framewise displacement");
  } else {
    log_info("framewise displacement: {:.2f} mm on average, and {:.2f} mm at frame {}",
             total_mm / static_cast<double>(frames.size() - 1), largest->framewise_mm,
             largest - frames.begin());
  }
  log_info("the results are in {}; open {} there", request.folder.string(), kReportFile);
  return kExitDone;
}

}  // namespace

int run_register(Flags& flags) {
  const PredictionFlags pair_flags(flags);
  const StageFlags stage_flags(flags);
  InitialTransform initial;
  std::optional<std::string> from;
  std::vector<std::string> guides;
  SeriesRequest series;
  std::string interpolation = "cubic";
  DeviceFlags devices;
  flags.add("--initial", initial.files, "start from this transform, or chain of them");
  flags.add("--from", from, kFromHelp);
  flags.add("--guide", guides, "let the pair's labels or points steer the result: labels,points");
  flags.add("--series", series.series, "a 4D file instead: correct the motion of its frames");
  flags.add("--reference_frame", series.reference_frame, "with --series: the fixed frame, from 0");
  flags.add("--interpolation", interpolation, "with --series: cubic (default), linear or nearest");
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp register --moving m.nii.gz --fixed f.nii.gz --out result\n"
      "voxwarp register --pairs pairs.csv --loss mind --out results\n"
      "voxwarp register --moving epi.nii.gz --fixed t1.nii.gz --stages rigid --loss gmi --out "
      "result\n"
      "voxwarp register --series bold.nii.gz --out corrected");
  flags.refuse_with("--series", {"--initial", "--guide"});
  flags.require_for("--initial", {"--from"});
  flags.require_for("--series", {"--reference_frame", "--interpolation"});
  Setting config = stage_flags.config();
  if (!guides.empty()) config.section("register").set("guide", list_of(guides));
  if (flags.given("--series")) {
    pair_flags.fill(series);
    if (config.section("register").find("stages") == nullptr)
      config.section("register").set("stages", list_of({"rigid"}));
    series.options = from_config<RegisterOptions>(config);
    series.interpolation = interpolation_in(interpolation);
    if (series.interpolation == Interpolation::label)
      throw InputError(
          "--interpolation label is for ids, and not for a series\n  use cubic, linear or nearest");
    return correct_on_console(series, devices);
  }
  initial.from = convention_in("--from", from);
  const RegistrationMethod method =
      optimisation_method(from_config<RegisterOptions>(config), initial.is_given());
  PredictionPlan plan = pair_flags.plan();
  for (const std::filesystem::path& file : initial.files) check_readable(file);
  for (PairTask& task : plan.pairs) task.initial = initial;

  Job job = job_without_network(devices, plan);
  return predict_on_console(plan, method, job);
}

}  // namespace voxwarp
