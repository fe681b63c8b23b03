#include "engine/checkpoint/migration.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/config/keys.h"
#include "core/text.h"

namespace voxwarp {
namespace {

using Path = std::vector<std::string_view>;

const std::array<Path, 2> kImageLosses{
    {{"train", "loss", "image"}, {"train", "refine", "loss", "image"}}};

/// The map at `path`, or the items of the list there.
template <class AnySetting>
std::span<AnySetting> entries_at(AnySetting& config, const Path& path) {
  AnySetting* place = &config;
  for (const std::string_view key : path) place = place != nullptr ? place->find(key) : nullptr;
  if (place != nullptr && place->kind == Setting::Kind::list) return place->children;
  return {place, place != nullptr && place->kind == Setting::Kind::map ? 1U : 0U};
}

/// Empty if there is no such key.
std::string text_at(const Setting& map, std::string_view key) {
  const Setting* value = map.find(key);
  return value == nullptr || value->kind == Setting::Kind::null ? ""
                                                                : to_lower_case(to_string(*value));
}

bool has_segmenter(const Setting& config) {
  return std::ranges::any_of(
      entries_at(config, {"train", "loss", "segmentation"}),
      [](const Setting& loss) { return text_at(loss, "name") == "sampled"; });
}

}  // namespace

void add_implied_keys(Setting& stored) {
  const auto imply = [](Setting& map, std::string_view key, std::string value) {
    if (text_at(map, key).empty()) map.set(key, Setting::scalar(std::move(value)));
  };
  for (Setting& dataset : entries_at(stored, {"dataset"})) {
    imply(dataset, "channels", "1");
    if (text_at(dataset, "align") == "affine" || text_at(dataset, "align") == "template")
      imply(dataset, "align_search", "false");
  }
  for (Setting& refine : entries_at(stored, {"train", "refine"})) {
    imply(refine, "coarse_steps", "twice");
    imply(refine, "detail_steps", "0");
    imply(refine, "symmetric", "false");
    imply(refine, "weigh_overlap", "false");
    if (text_at(refine.section("loss"), "regularization").empty())
      refine.section("loss").set("regularization", Setting::list());
  }
  if (has_segmenter(stored) && entries_at(stored, {"train", "segmenter"}).empty()) {
    Keys keys(stored);
    Keys& dataset = keys.section("dataset");
    Extent grid;
    dataset.value(dataset.has("image_shape") ? "image_shape" : "fixed_image_shape", grid);
    stored.section("train")
        .section("segmenter")
        .set("places", setting_of(grid.halved().halved().halved()));
  }
  for (const Path& path : kImageLosses) {
    for (Setting& loss : entries_at(stored, path)) {
      if (text_at(loss, "name") == "gncc") imply(loss, "smooth_nr", "1e-5");
    }
  }
}

void inherit_from_checkpoint(Setting& config, const Setting& trained, bool continues) {
  // Entries of a list go together if they have the same place and name.
  const auto inherit = [&](const Path& path, std::string_view key) {
    const std::span<Setting> now = entries_at(config, path);
    const std::span<const Setting> then = entries_at(trained, path);
    for (std::size_t n = 0; n < std::min(now.size(), then.size()); ++n) {
      if (text_at(now[n], "name") == text_at(then[n], "name") && text_at(now[n], key).empty() &&
          !text_at(then[n], key).empty())
        now[n].set(key, *then[n].find(key));
    }
  };
  const auto in_dataset = [](const Setting& whole, std::string_view key, std::string fallback) {
    const std::span<const Setting> dataset = entries_at(whole, {"dataset"});
    return dataset.empty() || text_at(dataset[0], key).empty() ? std::move(fallback)
                                                               : text_at(dataset[0], key);
  };
  inherit({"dataset"}, "orientation");
  inherit({"dataset"}, "channels");
  if (in_dataset(config, "fit", "resize") == in_dataset(trained, "fit", "resize"))
    inherit({"dataset"}, "spacing");
  inherit({"train", "backbone"}, "steps");
  if (has_segmenter(config) && has_segmenter(trained)) {
    config.section("train").section("segmenter");
    inherit({"train", "segmenter"}, "places");
  }
  if (!continues) return;
  if (in_dataset(config, "align", "") == in_dataset(trained, "align", ""))
    inherit({"dataset"}, "align_search");
  for (const std::string_view key :
       {"steps", "levels", "blur", "coarse_steps", "detail_steps", "symmetric", "weigh_overlap",
        "adaptive", "smoothness", "loss"})
    inherit({"train", "refine"}, key);
  inherit({"train", "refine", "loss"}, "regularization");
  if (in_dataset(trained, "labels", "") == "masks") inherit({"dataset"}, "labels");
  for (const Path& path : kImageLosses) inherit(path, "smooth_nr");
}

}  // namespace voxwarp
