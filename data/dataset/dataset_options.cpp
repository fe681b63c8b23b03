#include "data/dataset/dataset_options.h"

namespace voxwarp {
namespace {

std::optional<std::filesystem::path> find_path(const Options& options, std::string_view key) {
  const std::string text = options.find<std::string>(key).value_or("");
  return text.empty() ? std::nullopt : std::optional<std::filesystem::path>(text);
}

SplitOptions read_split(const Options& dataset, SplitName name) {
  const std::string_view key = kSplitNames[static_cast<int>(name)];
  if (!dataset.has(key)) return {};
  const Options options = dataset.section(key);
  SplitOptions split;
  if (options.has("dir")) split.dirs = options.require<std::vector<std::string>>("dir");
  std::erase(split.dirs, "");
  split.pairs = find_path(options, "pairs");
  split.h5 = options.choice<bool>("format", {{"nifti", false}, {"h5", true}}, "nifti");
  split.labeled = options.find<bool>("labeled");
  if (name == SplitName::valid && options.has("fraction")) {
    const double fraction = options.fraction("fraction");
    if (fraction == 1) options.reject("fraction", "that would leave nothing to train on");
    if (fraction > 0 && split.exists()) {
      options.reject("fraction", "a split with its own dir or pairs takes no fraction");
    }
    split.fraction = fraction;
  }
  return split;
}

GroupSampling read_group_sampling(const Options& dataset) {
  const GroupSampling groups{
      .intra_group_prob = dataset.fraction("intra_group_prob", 1),
      .order = static_cast<GroupSampling::Order>(dataset.one_of(
          "intra_group_option", {"forward", "backward", "unconstrained"}, "unconstrained")),
      .one_pair_per_group = dataset.get("sample_image_in_group", true)};
  if (!groups.one_pair_per_group && groups.intra_group_prob > 0 && groups.intra_group_prob < 1) {
    dataset.reject("intra_group_prob", "expected 0 or 1, because sample_image_in_group is false");
  }
  return groups;
}

std::optional<ScanFiles> read_atlas(const Options& dataset) {
  const Setting* written = dataset.peek("atlas");
  if (written == nullptr) return std::nullopt;
  if (written->kind != Setting::Kind::map) {
    const auto image = find_path(dataset, "atlas");
    return image ? std::optional(ScanFiles{*image}) : std::nullopt;
  }
  const Options atlas = dataset.section("atlas");
  return ScanFiles{.image = {atlas.require<std::string>("image")},
                   .label = find_path(atlas, "label"),
                   .mask = find_path(atlas, "mask"),
                   .points = find_path(atlas, "points")};
}

Extent read_shape(const Options& dataset, std::string_view key) {
  constexpr int kLongestSide = 2048;
  const auto shape = dataset.require<Extent>(key);
  if (std::max({shape.i, shape.j, shape.k}) > kLongestSide) {
    dataset.reject(key, "expected at most " + std::to_string(kLongestSide) + " voxels a side");
  }
  return shape;
}

}  // namespace

DatasetOptions read_dataset_options(const Options& dataset) {
  DatasetOptions options;
  options.type = static_cast<DatasetType>(dataset.one_of("type", kDatasetTypeNames));
  const bool is_paired = options.type == DatasetType::paired;
  const Extent moving_shape = read_shape(dataset, is_paired ? "moving_image_shape" : "image_shape");
  const Extent fixed_shape = is_paired ? read_shape(dataset, "fixed_image_shape") : moving_shape;
  options.preprocessing = read_preprocessing(dataset, moving_shape, fixed_shape);
  for (const SplitName name : kSplits) {
    options.splits[static_cast<int>(name)] = read_split(dataset, name);
  }
  if (options.type == DatasetType::grouped) options.groups = read_group_sampling(dataset);
  options.atlas = read_atlas(dataset);
  if (options.atlas && is_paired) {
    dataset.reject("atlas", "paired data has its own fixed images; use type: unpaired");
  }
  options.point_space =
      static_cast<PointSpace>(dataset.one_of("points_space", kPointSpaceNames, "lps"));
  if (dataset.has("cache_mb")) options.cache_mb = dataset.at_least("cache_mb", 0);
  return options;
}

}  // namespace voxwarp
