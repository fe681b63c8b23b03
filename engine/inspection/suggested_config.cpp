// `voxwarp init`: fits the recipe to a time, and writes it as a config.

#include <algorithm>
#include <cmath>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/log.h"
#include "data/statistics.h"
#include "engine/inspection/inspection.h"
#include "engine/inspection/recipe_rules.h"
#include "engine/inspection/step_costs.h"
#include "engine/training/trainer.h"

namespace voxwarp {
namespace {

constexpr int kLeastSteps = 10;
constexpr Index kLeastVoxels = 4096;

/// Leaves out each key under `part` of the config that has no reason, and only states a default.
void drop_defaults(Suggestion& whole, Setting& part, const std::string& path,
                   const std::string& resolved) {
  const auto means_the_same = [&] {
    try {
      return to_string(to_config(read_recipe(whole.config))) == resolved;
    } catch (const InputError&) {
      return false;
    }
  };
  for (Setting& child : part.children) {
    const std::string own = path + (path.empty() || child.key.empty() ? "" : ".") + child.key;
    drop_defaults(whole, child, own, resolved);
    if (child.key.empty() || child.key == "name" || whole.reasons.contains(own)) continue;
    // Null counts as absent.
    const Setting::Kind kind = std::exchange(child.kind, Setting::Kind::null);
    if (!means_the_same()) child.kind = kind;
  }
  std::erase_if(part.children,
                [](const Setting& child) { return child.kind == Setting::Kind::null; });
}

struct StepTime {
  double seconds;
  /// For each voxel of the grid.
  double voxel_seconds;
};

/// On real pairs, loading included. It takes about `seconds`.
StepTime time_a_step(const Fingerprint& data, const Brief& brief, Job& job, double seconds) {
  // The run will give any warning about this config.
  const MutedLog muted;
  const RecipeOptions given = read_recipe(to_config(draft_for(data, brief).recipe));
  const Preprocessing& chosen = given.dataset.preprocessing;
  DatasetSummary summary = data.summary;
  summary.preprocessing.moving_shape = summary.preprocessing.fixed_shape = chosen.fixed_shape;
  summary.preprocessing.spacing_mm = chosen.spacing_mm;
  OpeningOptions opening = opening_for(given, job);
  opening.align_scans = {};
  opening.patch = patch_of(given);
  // The search of a pair is made once in a run, so it is no part of a step.
  opening.find_affine = [](const Scan&, const Scan&, const Preprocessing&) { return Affine{}; };
  const Dataset dataset = to_dataset(std::move(summary), opening);
  const double step = time_real_steps(fit_to_data(given, dataset),
                                      dataset.split(SplitName::train).value(), job, seconds);
  return {step, step / static_cast<double>(chosen.fixed_shape.voxels())};
}

int pairs_in(const Fingerprint& data, SplitName name) {
  const auto split = std::ranges::find(data.summary.splits, name, &SplitSummary::name);
  return split == data.summary.splits.end() ? 0 : split->sampler.pair_count();
}

/// The grid and the number of steps both grow with the root of the time, until the grid is as fine
/// as the scans. Validation gets at most a twentieth of the time, and the comparison a fourteenth.
void fit_to_minutes(const Fingerprint& data, const SuggestOptions& request,
                    const JobRequest& devices, Brief& brief) {
  constexpr double kVoxelsPerStep = 100;
  const double minutes = request.minutes.value();
  const Index most_voxels = request.most_voxels.value_or(128 * 128 * 128);
  Job job(devices);
  brief.batch_size = job.replicas();
  const double seconds = 60 * minutes;
  brief.most_voxels =
      std::min<Index>(most_voxels, job.device_kind() == DeviceKind::gpu ? 1 << 20 : 1 << 17);
  const double voxel_seconds =
      time_a_step(data, brief, job, std::min(2.0, seconds / 50)).voxel_seconds;
  brief.most_voxels =
      std::clamp(static_cast<Index>(std::sqrt(kVoxelsPerStep * seconds / voxel_seconds)),
                 kLeastVoxels, most_voxels);
  const double step_seconds = time_a_step(data, brief, job, std::min(8.0, seconds / 20)).seconds;

  // As measured on a CPU: validating a pair takes a third of a step. Comparing the methods on it
  // takes as long as a few steps on its own grid would, and more if there are weights to choose.
  const double own_voxels =
      median_of(data.training().readable_scans(), [](const ScanSummary* scan) {
        return static_cast<double>(scan->outline.grid.extent.voxels());
      });
  const double validating = kMostEpochs * step_seconds / 3 / brief.batch_size;
  const double comparing =
      (data.has_labels() ? 6 : 3) * voxel_seconds * (own_voxels + 1e5) / brief.batch_size;
  const int pairs = pairs_in(data, SplitName::valid);
  const auto affordable = [&](double each, double share) {
    return std::min(pairs, std::clamp(static_cast<int>(share * seconds / each), 1, 50));
  };
  brief.validation_pairs = affordable(validating, 0.05);
  brief.compare_pairs = affordable(comparing, 0.07);
  // A pair's affine search takes about as long as a step on a million voxels, and its pose search a
  // third of a second.
  const double searching = data.summary.preprocessing.prealignment == Prealignment::pairwise
                               ? (pairs + pairs_in(data, SplitName::train)) *
                                     (0.3 + voxel_seconds * std::min(1e6, 2.5 * own_voxels))
                               : 0;
  const double besides = data.seconds_to_prepare + searching + validating * brief.validation_pairs +
                         comparing * brief.compare_pairs;
  const double steps = (seconds - besides) / step_seconds;
  if (steps < kLeastSteps) {
    throw InputError(
        "--minutes {} leaves no time to train\n  preparing and validating take {:.0f} s, and a "
        "step {:.2g} s",
        minutes, besides, step_seconds);
  }
  brief.steps = static_cast<int>(std::min(steps, 1e7));
  brief.why_so_long = fmt::format("{:g} minutes in all, at {:.2g} s a step on {}", minutes,
                                  step_seconds, job.device_names()[0]);
}

}  // namespace

Suggestion suggest_config(const std::string& dir, const SuggestOptions& options,
                          const JobRequest& devices, const std::optional<FoundCheckpoint>& from) {
  if (options.most_voxels.value_or(kLeastVoxels) < kLeastVoxels)
    throw InputError("--max_voxels {}: expected at least {}", *options.most_voxels, kLeastVoxels);
  if (!(options.minutes.value_or(1) > 0))
    throw InputError("--minutes {}: expected more than 0", *options.minutes);
  Brief brief{options.any_contrast};
  if (from) {
    brief.from = std::filesystem::absolute(from->path).lexically_normal();
    if (brief.trained.emplace(read_recipe(from->content.config)).network.method.predicts_label)
      throw InputError(
          "the network of {} predicts a label, and no transform\n  fine-tune it with its own "
          "config and train --init_from",
          brief.from);
  }
  const Fingerprint data =
      fingerprint_of(dir, options, devices.threads > 0 ? devices.threads : cpu::available_cores(),
                     brief.trained ? &brief.trained->dataset.preprocessing : nullptr);
  if (options.minutes) {
    fit_to_minutes(data, options, devices, brief);
  } else {
    brief.batch_size = std::max({1, devices.cpu_replicas, static_cast<int>(devices.gpus.size())});
    if (options.most_voxels) brief.most_voxels = *options.most_voxels;
  }
  const Draft draft = draft_for(data, brief);
  Suggestion suggestion{to_config(draft.recipe), draft.reasons};
  suggestion.reasons["dataset.type"] = fmt::format(
      "voxwarp init found {} scans; audit this with voxwarp check", data.training().scans.size());
  drop_defaults(suggestion, suggestion.config, "", to_string(suggestion.config));
  return suggestion;
}

}  // namespace voxwarp
