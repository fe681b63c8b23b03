#include "deepreg/prediction_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/ops/losses/label_maps.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/warp.h"
#include "data/io/csv_writer.h"
#include "engine/prediction/label_masks.h"
#include "report/pictures/picture.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAffineFile = "affine.txt";
constexpr std::array<std::string_view, 8> kVolumeNames = {
    "moving_image", "fixed_image",  "pred_fixed_image", "ddf",
    "dvf",          "moving_label", "fixed_label",      "pred_fixed_label"};

fs::path pair_folder(const DeepRegOutput& output, const std::vector<int>& indices) {
  std::string name = "pair";
  for (const int index : indices) name += "_" + std::to_string(index);
  return output.folder / name;
}

void save(const DeepRegOutput& output, const fs::path& folder, const std::string& name,
          const Image& volume) {
  if (output.nifti) write_volume(folder / (name + ".nii.gz"), volume);
  if (!output.png) return;
  const ValueRange range = name.ends_with("label") ? ValueRange{} : value_range(volume);
  for (int k = 0; k < volume.extent().k; ++k) {
    write_png(folder / name / fmt::format("depth{}_{}.png", k, name),
              slice_picture(volume, k, range));
  }
}

void save_affine(const fs::path& path, const std::vector<float>& theta) {
  std::vector<CsvRow> rows(4);
  for (std::size_t n = 0; n < theta.size(); ++n) rows.at(n / 3).push_back(csv_number(theta[n]));
  write_csv(path, rows);
}

}  // namespace

std::vector<DeepRegScore> write_deepreg_pair(const DeepRegOutput& output,
                                             const std::vector<int>& indices,
                                             const Registration& registration, const Scan& moving,
                                             const Scan& fixed, Device& device) {
  const fs::path folder = pair_folder(output, indices);
  const PlacedPair& pair = registration.pair;
  const auto on_device = [&](const Image& volume) {
    return Tensor::from_host(device, {1, volume.extent(), volume.channels}, volume.values);
  };
  const Tensor ddf = registration.ddf ? on_device(*registration.ddf) : Tensor();
  const auto warped = [&](const Image& volume) {
    return Image{pair.fixed.placement(), 1, warp(on_device(volume), ddf, Outside::zero).to_host()};
  };

  DeepRegScore image_score;
  save(output, folder, "moving_image", pair.moving.image);
  save(output, folder, "fixed_image", pair.fixed.image);
  if (ddf) {
    const Image predicted = warped(pair.moving.image);
    save(output, folder, "pred_fixed_image", predicted);
    save(output, folder, "ddf", *registration.ddf);
    image_score.image_ssd =
        mean_squared_difference(on_device(pair.fixed.image), on_device(predicted)).to_host()[0];
  }
  if (registration.dvf) save(output, folder, "dvf", *registration.dvf);
  if (!registration.theta.empty()) save_affine(folder / kAffineFile, registration.theta);
  if (!moving.label || !fixed.label) return {image_score};

  const LabelMasks moving_masks(*moving.label, output.label_ids);
  const LabelMasks fixed_masks(*fixed.label, output.label_ids);
  std::vector<DeepRegScore> scores;
  for (int n = 0; n < moving_masks.count(); ++n) {
    const Image moving_mask = moving_masks.placed(n, pair.moving.placement());
    const Image fixed_mask = fixed_masks.placed(n, pair.fixed.placement());
    const Image predicted = ddf ? warped(moving_mask) : registration.predict_mask(moving_mask);
    const fs::path label_folder = folder / fmt::format("label_{}", n);
    save(output, label_folder, "moving_label", moving_mask);
    save(output, label_folder, "fixed_label", fixed_mask);
    save(output, label_folder, "pred_fixed_label", predicted);
    const LabelAgreement agreement = measure_agreement(on_device(fixed_mask), on_device(predicted));
    scores.push_back({n, image_score.image_ssd, agreement.dice_binary.to_host()[0],
                      agreement.centroid_distance.to_host()[0]});
  }
  return scores;
}

std::vector<fs::path> existing_deepreg_files(const DeepRegOutput& output,
                                             const std::vector<int>& indices) {
  std::vector<fs::path> paths;
  std::error_code missing;
  for (const auto& entry :
       fs::recursive_directory_iterator(pair_folder(output, indices), missing)) {
    const std::string name = entry.path().filename();
    const auto is_of = [&](std::string_view volume) {
      return name == fmt::format("{}.nii.gz", volume) ||
             (name.starts_with("depth") && name.ends_with(fmt::format("_{}.png", volume)));
    };
    if (name == kAffineFile || std::ranges::any_of(kVolumeNames, is_of)) paths.push_back(entry);
  }
  return paths;
}

}  // namespace voxwarp
