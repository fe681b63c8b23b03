#include "data/dataset/dataset_options.h"
#include "core/error.h"
#include "core/text.h"
#include "data/io/limits.h"

namespace voxwarp {
namespace {

/// Path is a std::filesystem::path or a VolumeSource. Empty text means none.
template <class Path>
void describe_path(Keys& keys, std::string_view key, std::optional<Path>& path) {
  if (!keys.has(key) && !path) return;
  std::string text = path ? VolumeSource(*path).path.string() : "";
  keys.value(key, text);
  path = text.empty() ? std::nullopt : std::optional<Path>(std::filesystem::path(text));
}

void describe_fold(Keys& keys, SplitOptions& split) {
  if (!keys.has("fold") && split.folds == 0) return;
  std::string text = fmt::format("{}/{}", split.fold, split.folds);
  keys.value("fold", text);
  const std::size_t slash = text.find('/');
  split.fold = to_number<int>(trimmed(std::string_view(text).substr(0, slash))).value_or(0);
  split.folds = to_number<int>(trimmed(std::string_view(text).substr(slash + 1))).value_or(0);
  if (slash == std::string::npos || split.folds < 2 || split.fold < 1 || split.fold > split.folds)
    keys.reject("fold", "expected K/N such as 2/5, with K from 1 to N and N at least 2");
  if (!split.dirs.empty() || split.pairs || keys.has("fraction"))
    keys.reject("fold", "a split with its own dir, pairs or fraction takes no fold");
}

void describe_split(Keys& keys, SplitOptions& split, SplitName name) {
  if (keys.has("dir") || !split.dirs.empty()) keys.value("dir", split.dirs);
  if (split.dirs.size() == 1) keys.record("dir", Setting::scalar(split.dirs[0]));
  std::erase(split.dirs, "");
  describe_path(keys, "pairs", split.pairs);
  keys.one_of("format", split.h5, {"nifti", "h5"});
  keys.value("labeled", split.labeled);
  if (name == SplitName::valid) describe_fold(keys, split);
  if (name != SplitName::valid || (!keys.has("fraction") && split.fraction == 0)) return;
  keys.fraction("fraction", split.fraction);
  if (split.fraction == 1) keys.reject("fraction", "that would leave nothing to train on");
  if (split.fraction > 0 && (!split.dirs.empty() || split.pairs)) {
    keys.reject("fraction", "a split with its own dir or pairs takes no fraction");
  }
}

void describe_groups(Keys& dataset, GroupSampling& groups) {
  dataset.fraction("intra_group_prob", groups.intra_group_prob);
  dataset.one_of("intra_group_option", groups.order, {"forward", "backward", "unconstrained"});
  dataset.value("sample_image_in_group", groups.one_pair_per_group);
  if (!groups.one_pair_per_group && groups.intra_group_prob > 0 && groups.intra_group_prob < 1) {
    dataset.reject("intra_group_prob", "expected 0 or 1, because sample_image_in_group is false");
  }
}

/// The path of its image, or a map of paths.
void describe_atlas(Keys& dataset, std::optional<ScanFiles>& atlas) {
  if (!dataset.present("atlas", atlas)) return;
  const Setting* written = dataset.peek("atlas");
  std::string image = atlas->image.path;
  if (written != nullptr ? written->kind == Setting::Kind::map
                         : *atlas != ScanFiles{atlas->image}) {
    Keys& keys = dataset.section("atlas");
    keys.require("image");
    keys.value("image", image);
    atlas->image = {image};
    describe_path(keys, "label", atlas->label);
    describe_path(keys, "mask", atlas->mask);
    describe_path(keys, "points", atlas->points);
  } else {
    dataset.value("atlas", image);
    atlas = image.empty() ? std::nullopt : std::optional(ScanFiles{{image}});
  }
}

void describe_shape(Keys& dataset, std::string_view key, Extent& shape) {
  constexpr int kLongestSide = 2048;
  dataset.require(key);
  dataset.value(key, shape);
  if (std::max({shape.i, shape.j, shape.k}) > kLongestSide) {
    dataset.reject(key, "expected at most " + std::to_string(kLongestSide) + " voxels a side");
  }
}

}  // namespace

void describe(Keys& dataset, DatasetOptions& options) {
  dataset.require("type");
  dataset.one_of("type", options.type, kDatasetTypeNames);
  const bool is_paired = options.type == DatasetType::paired;
  Preprocessing& preprocessing = options.preprocessing;
  if (is_paired) describe_shape(dataset, "moving_image_shape", preprocessing.moving_shape);
  describe_shape(dataset, is_paired ? "fixed_image_shape" : "image_shape",
                 preprocessing.fixed_shape);
  if (!is_paired) preprocessing.moving_shape = preprocessing.fixed_shape;
  describe(dataset, preprocessing);
  if (dataset.present("channels", options.channels)) {
    dataset.between("channels", *options.channels, 1, kMostChannels);
    preprocessing.channels = *options.channels;
  }
  for (const SplitName name : kSplits) {
    const std::string_view key = kSplitNames[static_cast<int>(name)];
    SplitOptions& split = options.splits[static_cast<int>(name)];
    if (dataset.has(key) || split != SplitOptions{})
      describe_split(dataset.section(key), split, name);
  }
  if (options.type == DatasetType::grouped) describe_groups(dataset, options.groups);
  describe_atlas(dataset, options.atlas);
  if (options.atlas && is_paired) {
    dataset.reject("atlas", "paired data has its own fixed images; use type: unpaired");
  }
  dataset.one_of("points_space", options.point_space, kPointSpaceNames);
  if (dataset.present("cache_mb", options.cache_mb))
    dataset.at_least("cache_mb", *options.cache_mb, 0);
}

DatasetOptions read_dataset_options(const Setting& config) {
  DatasetOptions options;
  describe(Keys(config).section("dataset"), options);
  return options;
}

}  // namespace voxwarp
