#include "deepreg/split_plan.h"

#include "core/error.h"
#include "data/dataset/dataset.h"

namespace voxwarp {

void prefer_later_folders(const Setting& earlier, Setting& later) {
  for (const std::string_view name : kSplitNames) {
    const auto value = [&](const Setting& config, std::string_view key) {
      const Setting* setting = &config;
      for (const std::string_view step : {std::string_view("dataset"), name, key}) {
        if (setting != nullptr) setting = setting->find(step);
      }
      return setting == nullptr ? "" : to_string(*setting);
    };
    if (value(later, "dir") != value(earlier, "dir") &&
        value(later, "pairs") == value(earlier, "pairs")) {
      later.section("dataset").section(name).erase("pairs");
    }
  }
}

Preprocessing plan_split(SplitName name, const DatasetOptions& options, int threads,
                         PredictionPlan& plan) {
  const Dataset dataset = open_dataset(options, {.splits = {name}, .threads = threads});
  if (!dataset.split(name)) {
    throw InputError("the config has no {0} split\n  name one with --set dataset.{0}.dir=FOLDER",
                     kSplitNames[static_cast<int>(name)]);
  }
  const Split& split = *dataset.split(name);
  for (const PairItem& item : split.evaluation_items()) {
    if (item.label_index > 0) continue;
    plan.pairs.push_back(
        {{split.pair_id(item), split.scan_files(item.moving), split.scan_files(item.fixed)},
         item.indices});
  }
  plan.point_space = options.point_space;
  return dataset.preprocessing;
}

}  // namespace voxwarp
