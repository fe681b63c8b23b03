// The library's Training: from a recipe and a caller's options to the engine's Trainer.
#include "voxwarp/training.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/log.h"
#include "data/dataset/scan_list.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "engine/checkpoint/migration.h"
#include "engine/prediction/trained_network.h"
#include "report/run_page.h"
#include "report/tensorboard.h"
#include "workflow/host.h"
#include "workflow/recipe.h"
#include "workflow/run_log.h"

namespace voxwarp {

namespace fs = std::filesystem;

/// Only its owner can read it, and it goes with this.
class PrivateFolder {
 public:
  PrivateFolder() : path_(fs::temp_directory_path() / "voxwarp-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw RunError("cannot make {}: {}", path_, std::strerror(errno));
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path() const { return path_; }

 private:
  std::string path_;
};

namespace {

/// In place of a signal's number.
constexpr int kStopToken = 1 << 10;

void check(const RunOptions& options) {
  if (!options.ckpt_path.empty() && (options.resume || !options.init_from.empty()))
    throw InputError("--ckpt_path cannot go with {}\n  give only one of them",
                     options.resume ? "--resume" : "--init_from");
  if (options.resume && options.folder.empty())
    throw InputError("a run can only be resumed in its folder");
  if (options.fold && options.validation)
    throw InputError("a fold and validation scans cannot both be given");
  if (options.max_epochs.value_or(1) < 1)
    throw InputError("--max_epochs {}: expected at least 1", *options.max_epochs);
  if (options.seed.value_or(0) < 0)
    throw InputError("--seed {}: expected at least 0", *options.seed);
}

/// What a run that has no checkpoint yet began with.
Setting recorded_config(const RunFolder& folder) {
  Setting config = load_config({folder.config()});
  add_implied_keys(config);
  return config;
}

/// With both --resume and --init_from, a requeued job takes the weights only the first time.
std::optional<Start> find_start(const RecipeLayers& recipe, const RunOptions& options,
                                const RunFolder& folder) {
  if (options.resume) {
    if (auto newest = newest_checkpoint(folder.saves())) return Start{std::move(*newest)};
  }
  if (!options.ckpt_path.empty())
    return Start{open_any_checkpoint(options.ckpt_path, Prefer::newest)};
  std::string weights = options.init_from;
  if (weights.empty()) {
    const bool repeats = !recipe.config && options.resume && exists(folder.config());
    const Setting config = recipe.resolved(repeats ? recorded_config(folder) : Setting::map());
    Keys(config).section("train").value("init_from", weights);
  }
  if (weights.empty()) return {};
  return Start{.checkpoint = open_any_checkpoint(weights, Prefer::newest), .continues = false};
}

/// Weights that learnt from a fold's scans would flatter its scores.
void refuse_other_fold(const Start& start, const DatasetOptions& now) {
  const SplitOptions& valid = now.split(SplitName::valid);
  const SplitOptions& train = now.split(SplitName::train);
  if (valid.folds == 0 || start.continues || train.in_memory) return;
  const DatasetOptions then = read_dataset_options(start.checkpoint.content.config);
  const SplitOptions& held_out = then.split(SplitName::valid);
  if (then.split(SplitName::train).dirs != train.dirs ||
      then.split(SplitName::train).pairs != train.pairs ||
      (held_out.fold == valid.fold && held_out.folds == valid.folds))
    return;
  throw InputError(
      "{} was trained on the scans that fold {}/{} validates on\n  start from a run of the same "
      "fold, or of other data",
      start.checkpoint.path.string(), valid.fold, valid.folds);
}

Setting assemble_config(const RecipeLayers& recipe, const RunOptions& options,
                        const std::optional<Start>& start, const RunFolder& folder) {
  const bool repeats = options.resume && !(start && start->continues) && exists(folder.config());
  if (!recipe.config && !start && !repeats)
    throw InputError("--config is required\n  for example --config unpaired_labeled_ddf.yaml");
  Setting config = recipe.config ? recipe.resolved()
                                 : recipe.resolved(repeats ? recorded_config(folder)
                                                           : start->checkpoint.content.config);
  config.section("train").erase("init_from");
  if (start && !start->continues)
    config.section("train").set("init_from", Setting::scalar(fs::absolute(start->checkpoint.path)));
  if (start) inherit_from_checkpoint(config, start->checkpoint.content.config, start->continues);
  if (options.seed) config.section("train").set("seed", setting_of(*options.seed));
  if (options.max_epochs) limit_epochs(config, *options.max_epochs);
  const auto without_source = [&](std::string_view split) -> Setting& {
    Setting& keys = config.section("dataset").section(split);
    for (const char* key : {"dir", "pairs", "fraction", "fold"}) keys.erase(key);
    return keys;
  };
  if (options.training) without_source("train");
  if (options.validation) without_source("valid");
  std::optional<std::string> fold = options.fold;
  if (!fold && start && start->continues) {
    const SplitOptions began =
        read_dataset_options(start->checkpoint.content.config).split(SplitName::valid);
    if (began.folds > 0 && !options.validation &&
        config.section("dataset").section("valid").find("fold") == nullptr)
      fold = fmt::format("{}/{}", began.fold, began.folds);
  }
  if (fold) without_source("valid").set("fold", Setting::scalar(*fold)).origin = "--fold";
  return config;
}

std::shared_ptr<const ScanList> listed(ScanSet set, std::string_view split, DatasetType type) {
  ScanList scan_list;
  for (Scan& scan : set.scans) {
    scan.name = fmt::format("{} scan {}{}", split, scan_list.size(),
                            scan.name.empty() ? "" : " (" + scan.name + ")");
    scan_list.add(held_in_memory(std::move(scan)));
  }
  for (const auto [fixed, moving] : set.pairs) {
    if (std::min(fixed, moving) < 0 || std::max(fixed, moving) >= scan_list.size())
      throw InputError("a {} pair has the scans {} and {}, and there are {}, counted from 0", split,
                       fixed, moving, scan_list.size());
    scan_list.pairs.push_back({moving, fixed});
  }
  if (type != DatasetType::unpaired && set.pairs.empty())
    throw InputError("dataset.type is {}, so the {} scans need their pairs listed",
                     kDatasetTypeNames[static_cast<int>(type)], split);
  return std::make_shared<const ScanList>(std::move(scan_list));
}

}  // namespace

struct Training::State {
  std::optional<PrivateFolder> temporary;
  RunFolder folder;
  std::optional<FolderLock> lock;
  std::optional<Trainer> trainer;
  bool has_run = false;
};

Training::Training(const Recipe& recipe, RunOptions options) : state_(std::make_unique<State>()) {
  check(options);
  const JobRequest devices = job_request(options.devices);
  const RunFolder& folder = state_->folder = {
      options.folder.empty() ? state_->temporary.emplace().path() : options.folder};
  if (host().writes) state_->lock.emplace(folder.path, "--exp_name");
  std::optional<Start> start = find_start(RecipeLayers::of(recipe), options, folder);
  if (host().writes && !options.resume) refuse_to_overwrite(start, folder);
  RecipeOptions chosen =
      read_recipe(assemble_config(RecipeLayers::of(recipe), options, start, folder));
  auto& [train, valid, test] = chosen.dataset.splits;
  if (options.training)
    train.in_memory = listed(std::move(*options.training), "training", chosen.dataset.type);
  if (options.validation)
    valid.in_memory = listed(std::move(*options.validation), "validation", chosen.dataset.type);
  if (start) refuse_other_fold(*start, chosen.dataset);
  state_->trainer.emplace(std::move(chosen), RunRequest{folder, std::move(start), devices,
                                                        host().build(), options.profile});
}

Training::~Training() = default;

bool Training::is_finished() const { return state_->trainer.value().has_nothing_to_do(); }

TrainingOutcome Training::run(TrainingObserver* observer, const std::stop_token& stop) {
  if (std::exchange(state_->has_run, true))
    throw InputError("a Training runs once\n  make another with resume, to continue");
  TrainingObserver nobody;
  RunPage page;
  TensorBoardLog tensorboard;
  RunLog log(observer != nullptr ? *observer : nobody);
  const auto [position, best, stopped_by] = state_->trainer.value().run(
      [&] {
        if (stop.stop_requested()) return kStopToken;
        return host().pending_signal != nullptr ? host().pending_signal() : 0;
      },
      state_->temporary ? std::vector<RunObserver*>{&log}
                        : std::vector<RunObserver*>{&page, &tensorboard, &log});
  if (best && stopped_by == 0)
    log_info("the best epoch is {}, with {} {:.4f}", best->epoch, best->figure, best->value);
  return {position.epochs, position.steps, stopped_by != 0,
          stopped_by == kStopToken ? 0 : stopped_by};
}

Model Training::model(Device& device) const { return Model::load(state_->folder.path, device); }

void Training::save(const fs::path& checkpoint) const {
  write_checkpoint(checkpoint, open_checkpoint(state_->folder.path, Prefer::best).content);
}

Model Model::load(const fs::path& checkpoint, Device& device) {
  return TrainedNetwork(open_any_checkpoint(checkpoint, Prefer::best)).on(device);
}

}  // namespace voxwarp
