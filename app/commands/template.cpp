// voxwarp template: the unbiased mean of some scans, and the transform to each.
#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "engine/groups/template_folder.h"
#include "engine/groups/unbiased_template.h"
#include "engine/prediction/trained_network.h"
#include "report/prediction_page.h"
#include "workflow/console/console.h"

namespace voxwarp {

int run_template(Flags& flags) {
  std::vector<std::filesystem::path> images;
  std::filesystem::path out;
  std::filesystem::path checkpoint;
  bool overwrite = false;
  std::optional<double> fill;
  DeviceFlags devices;
  flags.require("IMAGE", images, "the scans");
  flags.require("--out,-o", out, "the folder for the results");
  flags.add("--ckpt_path,-k", checkpoint,
            "a trained network, to use in place of the deformable stage");
  flags.add("--overwrite", overwrite, "replace earlier results");
  flags.add("--fill", fill, kFillHelp);
  const StageFlags stage_flags(flags);
  declare_device_flags(flags, devices);
  flags.parse("voxwarp template scans/*.nii.gz --out template");
  const auto options = from_config<RegisterOptions>(stage_flags.config());
  PredictionPlan plan = plan_template(images, out);
  if (overwrite) plan.earlier = EarlierResults::overwrite;
  plan.fill = fill;
  plan.build = host().build();

  std::optional<TrainedNetwork> network;
  if (!checkpoint.empty()) {
    flags.refuse_with("--ckpt_path", {"--sliding", "--smoothness"});
    network.emplace(open_any_checkpoint(checkpoint, Prefer::best));
    if (options.stages.back() != StageName::deformable)
      throw InputError(
          "--ckpt_path takes the place of the deformable stage, which --stages leaves out");
  }
  std::optional<UnbiasedTemplate> mean;
  const RegistrationMethod method{"the unbiased template as the fixed scan of each",
                                  std::string(kTemplateIdentity), [&](Device&) -> Registrar {
                                    return [&](const Pair& pair, const auto&) {
                                      Registration found = mean->registration_of(pair.moving.name);
                                      found.start = align(pair, Alignment::centre);
                                      return found;
                                    };
                                  }};

  Job job = job_of_one(devices, "template");
  const FolderLock lock(out, "--out");
  PredictionPage page(plan, method.description);
  const TemplateFolder folder(plan, {&page});
  const PredictionPlan& draft = folder.draft();
  job.run([&](Device& device, ReplicaGroup&) {
    cpu::use_threads(job.threads_per_replica());
    std::optional<Progress> progress;
    std::vector<UnbiasedTemplate::Source> scans;
    scans.reserve(images.size());
    for (const std::filesystem::path& image : images)
      scans.push_back({image, [image] { return read_image(image); }});
    mean.emplace(scans, device)
        .build(options, network ? std::optional(network->on(device)) : std::nullopt, out,
               [&](int done, int registrations) {
                 done == 1 ? void(progress.emplace("registrations", registrations))
                           : progress->advance();
               });
  });
  write_image(draft.folder / kTemplateFile, mean.value().image(plan.fill));
  const PredictionOutcome outcome = run_on_console(draft, method, job);
  mean.reset();
  if (!outcome.failed_ids.empty()) {
    throw RunError("the results of {} could not be written, so {} is as it was",
                   counted(outcome.failed_ids.size(), "scan"), out.string());
  }
  folder.commit();
  log_info("the results are in {}; open {} there", out.string(), kReportFile);
  return kExitDone;
}

}  // namespace voxwarp
