#include "data/preprocess/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "data/statistics.h"

namespace voxwarp {
namespace {

struct RecordedRange {
  std::string_view name;
  ValueRange TrainingRanges::*member;
};

constexpr std::array<RecordedRange, 3> kRecordedRanges = {{
    {"voxel_mm", &TrainingRanges::voxel_mm},
    {"size_mm", &TrainingRanges::size_mm},
    {"contrast", &TrainingRanges::contrast},
}};

void read_orientation(const Options& dataset, Preprocessing& into) {
  const auto letters = dataset.find<std::string>("orientation");
  if (!letters) return;
  into.as_stored = *letters == "as_stored";
  into.orientation = parse_orientation(*letters);
  if (!into.as_stored && !into.orientation) {
    dataset.reject("orientation", "expected as_stored, or a letter for each axis such as RAS");
  }
}

std::optional<Vec3> read_spacing(const Options& dataset) {
  const auto mm = dataset.find<std::vector<double>>("spacing");
  if (!mm) return std::nullopt;
  if ((mm->size() != 1 && mm->size() != 3) || std::ranges::min(*mm) <= 0) {
    dataset.reject("spacing", "expected millimetres above zero: one number, or one for each axis");
  }
  return Vec3{mm->front(), (*mm)[mm->size() / 2], mm->back()};
}

void read_fit(const Options& dataset, Preprocessing& into) {
  into.fit =
      static_cast<Fit>(dataset.one_of("fit", {"resize", "crop_or_pad", "crop_to_mask"}, "resize"));
  if (into.fit == Fit::resize) {
    for (const char* key : {"spacing", "align"}) {
      if (!dataset.has(key)) continue;
      dataset.reject(key,
                     "fit: resize stretches each whole image over the grid; remove this key, "
                     "or set dataset.fit to crop_or_pad");
    }
  } else {
    if (into.moving_shape != into.fixed_shape) {
      dataset.reject("fit", "this needs moving_image_shape and fixed_image_shape to be equal");
    }
    into.spacing_mm = read_spacing(dataset);
    into.align = static_cast<Align>(
        dataset.one_of("align", {"centre", "header", "mass", "affine"}, "centre"));
  }
  if (into.fit == Fit::crop_to_mask && !into.spacing_mm) {
    into.mask_margin_mm = dataset.at_least("mask_margin", 0.0, into.mask_margin_mm);
  } else if (dataset.has("mask_margin")) {
    dataset.reject("mask_margin", "this applies only to fit: crop_to_mask with no spacing");
  }
}

void read_labels(const Options& dataset, Preprocessing& into) {
  const Setting* written = dataset.peek("labels");
  if (written == nullptr) return;
  if (written->text == "masks") {
    into.label_kind = LabelKind::masks;
    return;
  }
  into.label_kind = LabelKind::classes;
  into.label_ids = dataset.require<std::vector<int>>("labels");
  std::ranges::sort(into.label_ids);
  if (into.label_ids.empty() || std::ranges::binary_search(into.label_ids, 0) ||
      std::ranges::adjacent_find(into.label_ids) != into.label_ids.end()) {
    dataset.reject("labels", "expected distinct label ids other than 0, which is the background");
  }
}

std::optional<TrainingRanges> read_training_ranges(const Options& dataset) {
  if (!dataset.has("training_ranges")) return std::nullopt;
  const Options options = dataset.section("training_ranges");
  TrainingRanges ranges;
  for (const RecordedRange& range : kRecordedRanges) {
    const auto ends = options.require<std::vector<double>>(range.name);
    if (ends.size() != 2) options.reject(range.name, "expected the lowest and the highest value");
    ranges.*range.member = {static_cast<float>(ends[0]), static_cast<float>(ends[1])};
  }
  return ranges;
}

}  // namespace

TrainingRanges TrainingRanges::of(const Image& image) {
  const auto only = [](double value) {
    return ValueRange{static_cast<float>(value), static_cast<float>(value)};
  };
  const double voxel_mm3 = std::abs(image.grid.voxel_to_lps.linear.determinant());
  const ValueRange values = value_range(image);
  return {.voxel_mm = only(std::cbrt(voxel_mm3)),
          .size_mm = only(std::cbrt(voxel_mm3 * static_cast<double>(image.extent().voxels()))),
          .contrast = only(values.high - values.low)};
}

void TrainingRanges::include(const TrainingRanges& other) {
  for (const RecordedRange& range : kRecordedRanges) {
    ValueRange& own = this->*range.member;
    own = {std::min(own.low, (other.*range.member).low),
           std::max(own.high, (other.*range.member).high)};
  }
}

Grid along_network_axes(const Grid& grid, const Preprocessing& preprocessing) {
  const bool keeps_axes = preprocessing.as_stored || !preprocessing.orientation;
  return keeps_axes ? grid : reoriented(grid, *preprocessing.orientation);
}

Preprocessing read_preprocessing(const Options& dataset, Extent moving_shape, Extent fixed_shape) {
  Preprocessing preprocessing{.moving_shape = moving_shape, .fixed_shape = fixed_shape};
  read_fit(dataset, preprocessing);
  read_orientation(dataset, preprocessing);
  preprocessing.intensity = read_intensity_scaling(dataset);
  read_labels(dataset, preprocessing);
  preprocessing.training_ranges = read_training_ranges(dataset);
  return preprocessing;
}

void record_preprocessing(const Preprocessing& preprocessing, const Options& dataset) {
  if (preprocessing.as_stored) {
    dataset.set<std::string>("orientation", "as_stored");
  } else if (preprocessing.orientation) {
    dataset.set("orientation", to_string(*preprocessing.orientation));
  }
  if (const auto& mm = preprocessing.spacing_mm) {
    dataset.set("spacing", std::vector{mm->x, mm->y, mm->z});
  }
  if (preprocessing.label_kind == LabelKind::masks) dataset.set<std::string>("labels", "masks");
  if (!preprocessing.label_ids.empty()) dataset.set("labels", preprocessing.label_ids);
  if (!preprocessing.training_ranges) return;
  const Options options = dataset.section("training_ranges");
  for (const RecordedRange& range : kRecordedRanges) {
    const ValueRange& ends = *preprocessing.training_ranges.*range.member;
    options.set(range.name, std::vector{to_significant_digits(ends.low, 3),
                                        to_significant_digits(ends.high, 3)});
  }
}

}  // namespace voxwarp
