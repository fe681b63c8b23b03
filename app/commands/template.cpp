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
#include "engine/groups/label_fusion.h"
#include "engine/groups/template_folder.h"
#include "engine/groups/unbiased_template.h"
#include "engine/groups/volume_table.h"
#include "engine/prediction/trained_network.h"
#include "report/prediction_page.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

/// It reads every label, so that a fault in one shows before the work.
std::vector<LabelId> ids_in(const PredictionPlan& plan) {
  std::vector<LabelId> ids;
  for (const PairTask& task : plan.pairs) {
    const ScanFiles& scan = task.files.moving;
    if (scan.label) add_ids_of(read_scan(scan).label.value(), to_string(*scan.label), ids);
  }
  if (ids.empty() && plan.pairs[0].files.fixed.label)
    throw InputError("--labels names no label that holds a structure");
  return ids;
}

std::vector<UnbiasedTemplate::Source> sources_in(const PredictionPlan& plan) {
  std::vector<UnbiasedTemplate::Source> sources;
  for (const PairTask& task : plan.pairs) {
    const ScanFiles& scan = task.files.moving;
    sources.push_back({scan.image.path, [&] { return read_image(scan.image); }});
    if (scan.label) sources.back().read_label = [&] { return read_scan(scan).label.value(); };
  }
  return sources;
}

}  // namespace

int run_template(Flags& flags) {
  Paths images;
  Paths labels;
  std::filesystem::path checkpoint;
  std::string save;
  std::optional<double> fill;
  DeviceFlags devices;
  flags.require("IMAGE", images, "the scans");
  const FolderFlags folder_flags(flags, "registrations");
  flags.add("--labels", labels, "one for each scan, in order, or the word none: gives volumes.csv");
  flags.add("--save", save, kSaveHelp);
  flags.add("--ckpt_path,-k", checkpoint,
            "a trained network, to use in place of the deformable stage");
  flags.add("--fill", fill, kFillHelp);
  const StageFlags stage_flags(flags);
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp template scans/*.nii.gz --save log_jacobian --out template\n"
      "voxwarp template visit1.nii.gz visit2.nii.gz --labels label1.nii.gz none --out change");
  flags.require_for("--labels", {"--names"});
  flags.refuse_with("--ckpt_path", {"--sliding", "--smoothness"});
  const auto options = from_config<RegisterOptions>(stage_flags.config());
  if (options.follows_labels || options.follows_points)
    throw InputError(
        "register.guide needs labels or points of the template itself, which has none");
  for (std::filesystem::path& label : labels) {
    if (to_lower_case(label.string()) == "none") label.clear();
  }

  PredictionPlan plan = plan_template(images, labels, folder_flags.out());
  folder_flags.apply_to(plan);
  plan.saved = read_saved_volumes(save);
  plan.fill = fill;
  const std::vector<LabelId> ids = ids_in(plan);
  std::optional<TrainedNetwork> network;
  if (!checkpoint.empty()) {
    network.emplace(open_any_checkpoint(checkpoint, Prefer::best));
    if (options.stages.back() != StageName::deformable)
      throw InputError(
          "--ckpt_path takes the place of the deformable stage, which --stages leaves out");
  }
  std::optional<UnbiasedTemplate> mean;
  const RegistrationMethod method{"the unbiased template is the fixed scan of each",
                                  std::string(kTemplateIdentity), [&](Device&) -> Registrar {
                                    return [&](const Pair& pair, const auto&) {
                                      Registration found = mean->registration_of(pair.moving.name);
                                      found.start = align(pair, Alignment::centre);
                                      return found;
                                    };
                                  }};

  Job job = job_of_one(devices, "template");
  const FolderLock lock(plan.folder, "--out");
  PredictionPage page(plan, method.description);
  VolumeTable volumes(plan);
  const TemplateFolder folder(
      plan, optimisation_method(options).identity + (network ? network->identity : ""),
      {&page, &volumes});
  if (folder.is_complete()) {
    log_info("the template in {} is complete already", plan.folder.string());
    return kExitDone;
  }
  const PredictionPlan& draft = folder.draft();
  job.run([&](Device& device, ReplicaGroup&) {
    cpu::use_threads(job.threads_per_replica());
    std::optional<Progress> progress;
    int planned = 0;
    mean.emplace(sources_in(plan), device)
        .build(options, network ? std::optional(network->on(device)) : std::nullopt,
               folder.journal(), [&](int done, int registrations) {
                 std::exchange(planned, registrations) != registrations
                     ? void(progress.emplace("registrations", registrations, done - 1))
                     : progress->advance();
               });
    if (!ids.empty()) write_label(draft.folder / kTemplateLabelFile, mean->label(ids));
  });
  write_image(draft.folder / kTemplateFile, mean.value().image(plan.fill));
  VolumeTable drafted_volumes(draft);
  const PredictionOutcome outcome =
      run_on_console(draft, method, job, &drafted_volumes, "Template");
  if (!outcome.failed_ids.empty()) {
    throw RunError(
        "the results of {} could not be written, so {} is as it was\n  fix the cause and repeat "
        "the command with --resume, which keeps the finished registrations",
        counted(outcome.failed_ids.size(), "scan"), plan.folder.string());
  }
  folder.commit();
  log_info("the results are in {}; open {} there", plan.folder.string(), kReportFile);
  return kExitDone;
}

}  // namespace voxwarp
