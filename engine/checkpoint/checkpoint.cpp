#include "engine/checkpoint/checkpoint.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/volume.h"
#include "engine/checkpoint/migration.h"
#include "engine/checkpoint/safetensors.h"
#include "engine/config/yaml.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, epochs, steps_into_epoch, steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestEpoch, figure, value, epoch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MetricSum, total, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RefinementWeights, label, image, image_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Experience, mean, deviation, most_distance, least_agreement,
                                   most_agreement)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OptimizerCounters, updates, loss_scale, updates_at_this_scale,
                                   failures, failures_in_a_row, last_failed_step)

namespace {

using nlohmann::json;

constexpr std::string_view kModelPrefix = "model/";
constexpr std::string_view kOptimizerPrefix = "optimizer/";
/// Far beyond any run, and far enough from the integers' limits for counting to go on.
constexpr int kMostEpochs = 1 << 30;
constexpr std::int64_t kMostSteps = std::int64_t{1} << 52;

/// So that the bytes do not depend on the order in which flags and defaults filled the config.
Setting with_sorted_keys(Setting setting) {
  for (Setting& child : setting.children) child = with_sorted_keys(std::move(child));
  if (setting.kind == Setting::Kind::map) std::ranges::sort(setting.children, {}, &Setting::key);
  return setting;
}

void add_arrays(NamedArrays& all, const std::string& prefix, const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) all[prefix + name] = array;
}

void sort_arrays(NamedArrays&& arrays, Checkpoint& checkpoint, const std::string& source) {
  for (auto& [name, array] : arrays) {
    const std::size_t slash = name.find('/', kOptimizerPrefix.size());
    if (name.starts_with(kModelPrefix)) {
      checkpoint.model[name.substr(kModelPrefix.size())] = std::move(array);
    } else if (name.starts_with(kOptimizerPrefix) && slash != std::string::npos) {
      const std::string moment = name.substr(0, slash).substr(kOptimizerPrefix.size());
      checkpoint.training.moments[moment][name.substr(slash + 1)] = std::move(array);
    } else {
      throw InputError("{} holds the tensor {}, which is under neither model/ nor optimizer/",
                       source, name);
    }
  }
}

void add_template(NamedArrays& arrays, const Image& image) {
  const Extent extent = image.extent();
  const Affine& map = image.grid.voxel_to_lps;
  arrays["template/image"] = {{extent.k, extent.j, extent.i, image.channels}, image.values};
  HostArray& geometry = arrays["template/geometry"] = {{4}};
  for (const double mm : {map.offset.x, map.offset.y, map.offset.z, map.linear.columns[0].x})
    geometry.values.push_back(static_cast<float>(mm));
}

std::shared_ptr<const Image> take_template(NamedArrays& arrays, const std::string& source) {
  auto image = arrays.extract("template/image");
  const auto geometry = arrays.extract("template/geometry");
  if (!image && !geometry) return nullptr;
  const auto is_side = [](std::int64_t size) { return size > 1 && size < 1 << 15; };
  if (!image || !geometry || geometry.mapped().values.size() != 4 ||
      image.mapped().dims.size() != 4 || !std::ranges::all_of(image.mapped().dims, is_side)) {
    throw InputError("{}: its template is incomplete", source);
  }
  const auto side = [&](int axis) { return static_cast<int>(image.mapped().dims[2 - axis]); };
  const std::vector<float>& mm = geometry.mapped().values;
  const Grid grid{{side(0), side(1), side(2)},
                  {Matrix3::diagonal(Vec3::all(mm[3])), {mm[0], mm[1], mm[2]}}};
  check_grid(grid, "the template of " + source);
  return std::make_shared<const Image>(
      Image{grid, static_cast<int>(image.mapped().dims[3]), std::move(image.mapped().values)});
}

/// The values of the entry `refinement`, in the order of Calibration::Winner.
constexpr std::array<std::string_view, 3> kWinners{"on", "off", "register"};

Calibration read_calibration(const Safetensors& file, const std::string& source) {
  Calibration calibration;
  const auto& entries = file.metadata;
  if (entries.contains("refinement")) {
    const auto position = std::ranges::find(kWinners, entries.at("refinement")) - kWinners.begin();
    if (position == std::ssize(kWinners))
      throw InputError("{}: its metadata has an unknown refinement", source);
    calibration.winner = static_cast<Calibration::Winner>(position);
  }
  if (entries.contains("refinement_weights"))
    json::parse(entries.at("refinement_weights")).get_to(calibration.weights);
  if (entries.contains("experience"))
    calibration.experience = json::parse(entries.at("experience")).get<Experience>();
  return calibration;
}

void check_format(const Safetensors& file, const std::string& source) {
  const auto version = file.metadata.find("format_version");
  if (version == file.metadata.end()) {
    throw InputError("{} is not a voxwarp checkpoint: its metadata has no format_version", source);
  }
  if (const int number = to_number<int>(version->second).value_or(0);
      number < 1 || number > kCheckpointFormat) {
    throw InputError(
        "{} has checkpoint format {}, and this voxwarp reads formats up to {}\n"
        "  use the release that wrote it, or a later one",
        source, version->second, kCheckpointFormat);
  }
}

}  // namespace

Checkpoint exported(Checkpoint checkpoint) {
  for (const char* key : {"train", "valid", "test", "atlas"})
    checkpoint.config.section("dataset").erase(key);
  checkpoint.training = {checkpoint.training.position};
  checkpoint.is_exported = true;
  return checkpoint;
}

void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  const TrainingState& training = checkpoint.training;
  Safetensors file;
  add_arrays(file.arrays, std::string(kModelPrefix), checkpoint.model);
  for (const auto& [moment, arrays] : training.moments) {
    add_arrays(file.arrays, std::string(kOptimizerPrefix) + moment + "/", arrays);
  }
  file.metadata = {
      {"format_version", std::to_string(kCheckpointFormat)},
      {"config", to_yaml(with_sorted_keys(checkpoint.config))},
      {"position", json(training.position).dump()},
  };
  if (!checkpoint.is_exported) {
    file.metadata.insert({{"optimizer", json(training.counters).dump()},
                          {"figures", json(training.metrics).dump()},
                          {"best", (training.best ? json(*training.best) : json()).dump()},
                          {"environment", training.environment}});
  }
  if (checkpoint.template_image) add_template(file.arrays, *checkpoint.template_image);
  const auto& [winner, weights, experience] = checkpoint.calibration;
  if (winner != Calibration::Winner::refined)
    file.metadata["refinement"] = kWinners.at(static_cast<std::size_t>(winner));
  if (weights != RefinementWeights{}) file.metadata["refinement_weights"] = json(weights).dump();
  if (experience) file.metadata["experience"] = json(*experience).dump();
  write_safetensors(path, file);
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  const std::string source = path.string();
  Safetensors file = read_safetensors(path, Checksum::required);
  check_format(file, source);
  const auto entry = [&](const std::string& key) -> const std::string& {
    if (!file.metadata.contains(key)) throw InputError("{}: its metadata has no {}", source, key);
    return file.metadata.at(key);
  };

  Checkpoint checkpoint{parse_yaml(entry("config"), source)};
  add_implied_keys(checkpoint.config);
  TrainingState& training = checkpoint.training;
  try {
    json::parse(entry("position")).get_to(training.position);
    checkpoint.calibration = read_calibration(file, source);
    checkpoint.is_exported = !file.metadata.contains("optimizer");
    if (!checkpoint.is_exported) {
      json::parse(entry("optimizer")).get_to(training.counters);
      json::parse(entry("figures")).get_to(training.metrics);
      if (const json best = json::parse(entry("best")); !best.is_null()) {
        training.best = best.get<BestEpoch>();
      }
      training.environment = entry("environment");
    }
  } catch (const json::exception& error) {
    throw InputError("{}: its training state cannot be read: {}", source, error.what());
  }
  const Position& at = training.position;
  if (at.epochs < 0 || at.steps_into_epoch < 0 || at.steps < at.steps_into_epoch ||
      at.epochs > kMostEpochs || at.steps > kMostSteps) {
    throw InputError("{}: no run can be at the position {}", source, entry("position"));
  }

  checkpoint.template_image = take_template(file.arrays, source);
  sort_arrays(std::move(file.arrays), checkpoint, source);
  return checkpoint;
}

fs::path SaveFolder::periodic(int epoch) const {
  return path / ("ckpt-" + std::to_string(epoch) + ".safetensors");
}

std::map<int, fs::path> SaveFolder::periodic_files() const {
  std::map<int, fs::path> files;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    const std::string stem = entry.path().stem();
    const int epoch = to_number<int>(stem.substr(stem.find('-') + 1)).value_or(-1);
    if (epoch >= 0 && entry.path() == periodic(epoch)) files[epoch] = entry.path();
  }
  return files;
}

void SaveFolder::remove_old_periodic_files(int epoch, int keep) const {
  const std::map<int, fs::path> files = periodic_files();
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    std::error_code error;
    if (file->first <= epoch && keep-- <= 0 && !fs::remove(file->second, error) && error) {
      log_warning("cannot remove {}: {}", file->second.string(), error.message());
    }
  }
}

std::optional<FoundCheckpoint> newest_checkpoint(const SaveFolder& folder) {
  std::optional<FoundCheckpoint> newest;
  int damaged = 0;
  const auto is_sound = [&](const fs::path& file) {
    try {
      Checkpoint found = read_checkpoint(file);
      if (!newest || found.training.position.is_past(newest->content.training.position)) {
        newest = {file, std::move(found)};
      }
      return true;
    } catch (const InputError& error) {
      log_warning("{}\n  going back to the newest checkpoint that is sound", error.what());
      ++damaged;
      return false;
    }
  };

  const std::map<int, fs::path> periodic = folder.periodic_files();
  for (auto file = periodic.rbegin(); file != periodic.rend(); ++file) {
    if (is_sound(file->second)) break;
  }
  for (const fs::path& file : {folder.latest(), folder.best()}) {
    if (is_file(file)) is_sound(file);
  }
  if (!newest && damaged > 0) {
    throw InputError("no checkpoint in {} can be read\n  restore one, or start a new run elsewhere",
                     folder.path.string());
  }
  return newest;
}

FoundCheckpoint open_checkpoint(const fs::path& path, Prefer prefer, ForeignReader read_foreign) {
  if (is_folder(path)) {
    const SaveFolder folder{is_folder(path / "save") ? path / "save" : path};
    if (prefer == Prefer::best && is_file(folder.best())) {
      return {folder.best(), read_checkpoint(folder.best())};
    }
    if (auto newest = newest_checkpoint(folder)) return std::move(*newest);
  }
  if (const fs::path named = fs::path(path) += ".safetensors"; is_file(named)) {
    return {named, read_checkpoint(named)};
  }
  if (auto foreign = read_foreign != nullptr ? read_foreign(path) : std::nullopt)
    return std::move(*foreign);
  if (is_file(path)) return {path, read_checkpoint(path)};
  throw InputError(
      "{} {}\n  give a run's folder, or a checkpoint such as logs/NAME/save/best.safetensors",
      is_folder(path) ? "there is no checkpoint in" : "there is no checkpoint", path.string());
}

}  // namespace voxwarp
