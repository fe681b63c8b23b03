#include "deepreg/prediction_files.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/log.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "data/dataset/dataset.h"
#include "data/io/csv_file.h"
#include "data/picture.h"
#include "data/statistics.h"
#include "data/transform/grid_transform.h"
#include "deepreg/conditional.h"
#include "engine/batches.h"

namespace voxwarp {
namespace {

double value_of(const Metrics& row, std::string_view name) {
  const auto found = row.find(name);
  return found == row.end() ? NAN : found->second;
}

int label_of(const Metrics& row) { return static_cast<int>(row.at("label_index")); }

Statistics statistics_of(const std::vector<Metrics>& rows, const DeepRegColumn& column) {
  return Statistics::of(rows, [&](const Metrics& row) { return value_of(row, column.name); });
}

std::vector<CsvRow> every_score(const std::vector<DeepRegPair>& pairs) {
  std::vector<CsvRow> rows(1);
  for (const DeepRegColumn& column : kDeepRegColumns) rows[0].emplace_back(column.name);
  rows[0].insert(rows[0].end(), {"pair_index", "label_index"});
  for (const DeepRegPair& pair : pairs) {
    for (const Metrics& score : pair.rows) {
      CsvRow& row = rows.emplace_back();
      for (const DeepRegColumn& column : kDeepRegColumns)
        row.push_back(csv_number(value_of(score, column.name)));
      row.push_back(fmt::format("[{}]", fmt::join(pair.indices, ", ")));
      row.push_back(std::to_string(label_of(score)));
    }
  }
  return rows;
}

std::vector<CsvRow> per_label(const std::vector<Metrics>& scores) {
  std::vector<CsvRow> rows{{"label_index"}};
  for (const DeepRegColumn& column : kDeepRegColumns) {
    for (const char* statistic : {"mean", "median", "std"}) {
      rows[0].push_back(fmt::format("{}_{}", column.name, statistic));
    }
  }
  std::map<int, std::vector<Metrics>> by_label;
  for (const Metrics& score : scores) by_label[label_of(score)].push_back(score);
  for (const auto& [label, its_scores] : by_label) {
    CsvRow& row = rows.emplace_back(CsvRow{std::to_string(label)});
    for (const DeepRegColumn& column : kDeepRegColumns) {
      const Statistics statistics = statistics_of(its_scores, column);
      row.insert(row.end(), {csv_number(statistics.mean()), csv_number(statistics.quantile(0.5)),
                             csv_number(statistics.standard_deviation())});
    }
  }
  return rows;
}

std::vector<CsvRow> overall(const std::vector<Metrics>& scores) {
  std::vector<CsvRow> rows;
  for (const char* name : {"", "count", "mean", "std", "min", "25%", "50%", "75%", "max"}) {
    rows.push_back({name});
  }
  for (const DeepRegColumn& column : kDeepRegColumns) {
    const Statistics statistics = statistics_of(scores, column);
    auto row = rows.begin();
    row->emplace_back(column.name);
    (++row)->push_back(csv_number(statistics.count()));
    (++row)->push_back(csv_number(statistics.mean()));
    (++row)->push_back(csv_number(statistics.standard_deviation()));
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      (++row)->push_back(csv_number(statistics.quantile(share)));
    }
  }
  return rows;
}

namespace fs = std::filesystem;

constexpr std::string_view kThetaFile = "affine.txt";
constexpr std::array<std::string_view, 8> kVolumeNames = {
    "moving_image", "fixed_image",  "pred_fixed_image", "ddf",
    "dvf",          "moving_label", "fixed_label",      "pred_fixed_label"};

void save_affine(const fs::path& path, const std::vector<float>& theta) {
  std::vector<CsvRow> rows(4);
  for (std::size_t n = 0; n < theta.size(); ++n) rows.at(n / 3).push_back(csv_number(theta[n]));
  write_csv(path, rows);
}

}  // namespace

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

void write_deepreg_tables(const std::filesystem::path& folder,
                          const std::vector<DeepRegPair>& pairs) {
  std::vector<Metrics> scores;
  for (const DeepRegPair& pair : pairs) {
    scores.insert(scores.end(), pair.rows.begin(), pair.rows.end());
  }
  write_csv(folder / kDeepRegTables[0], every_score(pairs));
  write_csv(folder / kDeepRegTables[1], per_label(scores));
  write_csv(folder / kDeepRegTables[2], overall(scores));
}

Paths DeepRegFiles::pair_files(const PairTask& task) const {
  Paths paths;
  std::error_code missing;
  for (const auto& entry : fs::recursive_directory_iterator(folder_of(task), missing)) {
    const std::string name = entry.path().filename();
    const auto is_of = [&](std::string_view volume) {
      return name == fmt::format("{}.nii.gz", volume) ||
             (name.starts_with("depth") && name.ends_with(fmt::format("_{}.png", volume)));
    };
    if (name == kThetaFile || std::ranges::any_of(kVolumeNames, is_of)) paths.push_back(entry);
  }
  return paths;
}

Paths DeepRegFiles::summary_files() const {
  Paths paths;
  for (const std::string_view name : kDeepRegTables) paths.push_back(folder_ / name);
  return paths;
}

void DeepRegFiles::on_pair(const PairTask& task, const Pair& pair, const Registration& registration,
                           Device& device, PairOutput& output) const {
  const fs::path folder = folder_of(task);
  const NetworkView& view = registration.network.value();
  const PairPlacement& grids = view.grids;
  const auto placed = [&](const Scan& scan, const Placement& grid) {
    return place_scan(scan, fit_intensity_maps(scan.image, view.intensity), grid, {}, 0, {},
                      &device)
        .image;
  };
  const auto on_device = [&](const Image& image) {
    return Tensor::from_host(device, {1, image.extent(), image.channels}, image.values);
  };
  const Tensor ddf = registration.transform
                         ? voxel_field(*registration.transform, grids.fixed, grids.moving, device)
                         : Tensor();
  const auto warped = [&](const Image& image) {
    return download_volume(warp(on_device(image), ddf, Outside::zero), 0, grids.fixed);
  };
  Metrics row{{"label_index", -1}};
  const auto measured = [&](const Metric& metric, const Tensor& value) {
    for (const DeepRegColumn& column : kDeepRegColumns) {
      if (&column.metric == &metric) row[std::string(column.name)] = value.to_host()[0];
    }
  };

  const Image moving = placed(pair.moving, grids.moving);
  const Image fixed = placed(pair.fixed, grids.fixed);
  save(folder, "moving_image", moving, output.files);
  save(folder, "fixed_image", fixed, output.files);
  if (ddf) {
    const Image predicted = warped(moving);
    save(folder, "pred_fixed_image", predicted, output.files);
    save(folder, "ddf", download_volume(ddf, 0, grids.fixed), output.files);
    measured(metric_named("mean_squared_difference"),
             mean_squared_difference(on_device(fixed), on_device(predicted)));
  }
  if (view.velocity) save(folder, "dvf", *view.velocity, output.files);
  if (!view.theta.empty()) save_affine(output.files.stage(folder / kThetaFile), view.theta);
  if (!pair.moving.label || !pair.fixed.label) return output.record.observed.push_back(row);

  const LabelMasks moving_masks(*pair.moving.label, label_ids_);
  const LabelMasks fixed_masks(*pair.fixed.label, label_ids_);
  for (int n = 0; n < moving_masks.count(); ++n) {
    const Image moving_mask = moving_masks.placed(n, grids.moving);
    const Image fixed_mask = fixed_masks.placed(n, grids.fixed);
    const Image predicted = ddf ? warped(moving_mask) : view.predict_mask(moving_mask);
    const fs::path label_folder = folder / fmt::format("label_{}", n);
    save(label_folder, "moving_label", moving_mask, output.files);
    save(label_folder, "fixed_label", fixed_mask, output.files);
    save(label_folder, "pred_fixed_label", predicted, output.files);
    const LabelAgreement agreement = measure_agreement(on_device(fixed_mask), on_device(predicted));
    row["label_index"] = n;
    measured(metric_named("dice"), agreement.dice_binary);
    measured(metric_named("centroid_distance_voxels"), agreement.centroid_distance);
    output.record.observed.push_back(row);
  }
}

void DeepRegFiles::on_summary(const PredictionOutcome& outcome) {
  std::vector<DeepRegPair> pairs(outcome.tasks.size());
  for (std::size_t n = 0; n < pairs.size(); ++n)
    pairs[n] = {outcome.tasks[n]->indices, outcome.records[n].observed};
  write_deepreg_tables(folder_, pairs);
  log_info("DeepReg's files are in {}", folder_.string());
}

fs::path DeepRegFiles::folder_of(const PairTask& task) const {
  std::string name = "pair";
  for (const int index : task.indices) name += "_" + std::to_string(index);
  return folder_ / name;
}

void DeepRegFiles::save(const fs::path& folder, const std::string& name, const Image& image,
                        StagedFiles& files) const {
  if (saved_.network_volumes) write_image(files.stage(folder / (name + ".nii.gz")), image);
  if (!saved_.network_slices) return;
  const ValueRange range = name.ends_with("label") ? ValueRange{} : value_range(image);
  // A field is drawn in colour, and a scan by its first channel.
  const Image shown = name.ends_with("image") ? image.channel(0) : image;
  for (int k = 0; k < image.extent().k; ++k) {
    write_png(files.stage(folder / name / fmt::format("depth{}_{}.png", k, name)),
              slice_picture(shown, k, range));
  }
}

}  // namespace voxwarp
