// voxwarp segment: labels scans from a folder of atlases.
#include "app/common_flags.h"
#include "app/prediction.h"
#include "app/program.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/input_file.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "engine/groups/volume_table.h"
#include "engine/prediction/trained_network.h"
#include "report/segmentation_page.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

class SegmentationConsole final : public PredictionObserver {
 public:
  SegmentationConsole(std::size_t scans, std::size_t atlases) : scans_(scans), atlases_(atlases) {}

  /// Any replica may have begun before the first hears how many scans are left.
  void on_atlas() {
    const std::scoped_lock lock(mutex_);
    if (progress_) progress_->advance();
  }

  void on_failure(const PairTask& task, const std::string& cause) const override {
    print_error(task.files.id + ": " + cause);
  }

  void on_progress(std::size_t done) override {
    const std::scoped_lock lock(mutex_);
    done < scans_ ? void(progress_.emplace("registrations", scans_ * atlases_, done * atlases_))
                  : progress_.reset();
  }

  void on_summary(const PredictionOutcome& outcome) override {
    Doubts doubts;
    for (const PairRecord& scan : outcome.records) doubts.note(scan.id, scan.scores);
    doubts.conclude(kReportFile);
  }

 private:
  std::size_t scans_;
  std::size_t atlases_;
  std::mutex mutex_;
  std::optional<Progress> progress_;
};

}  // namespace

int run_segment(Flags& flags) {
  Paths images;
  std::filesystem::path atlases;
  std::filesystem::path checkpoint;
  flags.require("--image,-i", images, "the scans to label");
  flags.require("--atlases", atlases, "a folder with images/ and labels/");
  flags.add("--ckpt_path,-k", checkpoint, "a network that was trained on such scans: much faster");
  const FolderFlags folder_flags(flags, "scans");
  const StageFlags stage_flags(flags);
  DeviceFlags devices;
  declare_device_flags(flags, devices);
  flags.parse(
      "voxwarp segment --image new/*.nii.gz --atlases labelled --names labels.txt --out segmented\n"
      "voxwarp segment --image scan.nii.gz --atlases labelled --ckpt_path logs/first --out one");
  flags.refuse_with("--ckpt_path",
                    {"--loss", "--smoothness", "--stages", "--sliding", "--config", "--set"});
  const auto options = from_config<RegisterOptions>(stage_flags.config());
  if (options.follows_labels || options.follows_points)
    throw InputError("register.guide needs labels or points of the scan itself, which has none");
  for (const std::filesystem::path& image : images) {
    if (!is_directory(image)) check_readable(image);
  }

  std::optional<TrainedNetwork> network;
  if (!checkpoint.empty()) network.emplace(open_any_checkpoint(checkpoint, Prefer::best));
  const SegmentationMethod method{Atlases::in_folder(atlases), options,
                                  network ? &*network : nullptr};
  PredictionPlan plan = plan_segmentation(images, method.atlases, folder_flags.out());
  folder_flags.apply_to(plan);

  JobRequest request = to_job_request(devices);
  request.most_replicas = static_cast<int>(images.size());
  request.precision = network ? network->recipe.train.precision : Precision::float32;
  request.convolves = network.has_value();
  // Replicas meet once for each scan.
  request.timeouts.collective *= static_cast<double>(method.atlases.scans.size());
  Job job(request);
  const std::unique_ptr<FolderLock> lock = lock_for_writer(job, plan.folder);
  SegmentationPage page(plan, method.description());
  SegmentationConsole console(images.size(), method.atlases.scans.size());
  return conclude(plan, run_segmentation(plan, method, job, {&page, &console},
                                         {[&] { console.on_atlas(); }, SegmentationPage::on_scan}));
}

}  // namespace voxwarp
