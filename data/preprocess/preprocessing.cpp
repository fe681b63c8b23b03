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

void describe_orientation(Keys& dataset, Preprocessing& own) {
  std::optional<std::string> letters;
  if (own.orientation) letters = to_string(*own.orientation);
  if (own.as_stored) letters = "as_stored";
  dataset.value("orientation", letters);
  if (!letters) return;
  own.as_stored = *letters == "as_stored";
  own.orientation = parse_orientation(*letters);
  if (!own.as_stored && !own.orientation) {
    dataset.reject("orientation", "expected as_stored, or a letter for each axis such as RAS");
  }
}

void describe_spacing(Keys& dataset, std::optional<Vec3>& spacing) {
  if (!dataset.present("spacing", spacing)) return;
  std::vector<double> mm{spacing->x, spacing->y, spacing->z};
  dataset.value("spacing", mm);
  if ((mm.size() != 1 && mm.size() != 3) || std::ranges::min(mm) <= 0) {
    dataset.reject("spacing", "expected millimetres above zero: one number, or one for each axis");
  }
  spacing = Vec3{mm.front(), mm[mm.size() / 2], mm.back()};
}

void describe_align(Keys& dataset, Preprocessing& own) {
  constexpr int kLastGuess = static_cast<int>(Alignment::mass);
  int align = own.prealignment == Prealignment::none
                  ? static_cast<int>(own.first_guess)
                  : kLastGuess + static_cast<int>(own.prealignment);
  dataset.one_of("align", align, {"centre", "header", "mass", "affine", "template"});
  own.first_guess = align <= kLastGuess ? static_cast<Alignment>(align) : Alignment::centre;
  own.prealignment = static_cast<Prealignment>(std::max(align - kLastGuess, 0));
}

void describe_fit(Keys& dataset, Preprocessing& own) {
  dataset.one_of("fit", own.fit, {"resize", "crop_or_pad", "crop_to_mask"});
  if (own.fit == Fit::resize) {
    constexpr std::string_view kWhy =
        "fit: resize stretches each whole image over the grid; remove this key, or set dataset.fit "
        "to crop_or_pad";
    if (dataset.has("spacing") || own.spacing_mm) dataset.reject("spacing", kWhy);
    if (dataset.has("align") || own.first_guess != Alignment::centre ||
        own.prealignment != Prealignment::none)
      dataset.reject("align", kWhy);
  } else {
    if (own.moving_shape != own.fixed_shape) {
      dataset.reject("fit", "this needs moving_image_shape and fixed_image_shape to be equal");
    }
    describe_spacing(dataset, own.spacing_mm);
    describe_align(dataset, own);
    if (own.prealignment == Prealignment::to_template && own.fit != Fit::crop_or_pad)
      dataset.reject("align",
                     "a template places each scan by itself, so this needs fit: crop_or_pad");
  }
  if (own.prealignment != Prealignment::none) {
    dataset.position_of("align_loss", own.align_loss, {"lncc", "mind", "gmi"});
    dataset.value("align_search", own.searches_pose);
  }
  for (const char* key : {"align_loss", "align_search"}) {
    if (own.prealignment == Prealignment::none && dataset.has(key))
      dataset.reject(key, "this applies only to align: affine or template");
  }
  if (own.fit == Fit::crop_to_mask && !own.spacing_mm) {
    dataset.at_least("mask_margin", own.mask_margin_mm, 0.0);
  } else if (dataset.has("mask_margin")) {
    dataset.reject("mask_margin", "this applies only to fit: crop_to_mask with no spacing");
  }
}

void describe_labels(Keys& dataset, Preprocessing& own) {
  if (const Setting* written = dataset.peek("labels")) {
    own.label_kind = written->text == "masks" ? LabelKind::masks : LabelKind::classes;
  }
  if (own.label_kind == LabelKind::masks) dataset.record("labels", Setting::scalar("masks"));
  if (own.label_kind != LabelKind::classes) return;
  dataset.value("labels", own.label_ids);
  std::ranges::sort(own.label_ids);
  if (own.label_ids.empty() || std::ranges::binary_search(own.label_ids, 0) ||
      std::ranges::adjacent_find(own.label_ids) != own.label_ids.end()) {
    dataset.reject("labels", "expected distinct label ids other than 0, which is the background");
  }
}

void describe_ranges(Keys& keys, TrainingRanges& ranges) {
  for (const RecordedRange& recorded : kRecordedRanges) {
    ValueRange& range = ranges.*recorded.member;
    std::vector ends{to_significant_digits(range.low, 3), to_significant_digits(range.high, 3)};
    keys.require(recorded.name);
    keys.value(recorded.name, ends);
    if (ends.size() != 2) keys.reject(recorded.name, "expected the lowest and the highest value");
    range = {static_cast<float>(ends[0]), static_cast<float>(ends[1])};
  }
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
  return keeps_axes ? grid : reoriented(grid, *preprocessing.orientation, preprocessing.slice_axis);
}

void describe(Keys& dataset, Preprocessing& preprocessing) {
  describe_fit(dataset, preprocessing);
  describe_orientation(dataset, preprocessing);
  if (dataset.present("slice_axis", preprocessing.slice_axis)) {
    dataset.between("slice_axis", *preprocessing.slice_axis, 0, 2);
    if (preprocessing.as_stored || preprocessing.prealignment == Prealignment::to_template)
      dataset.reject(
          "slice_axis",
          "this cannot go with orientation: as_stored or align: template; remove one of the keys");
  }

  describe_intensity(dataset, preprocessing.intensity);
  describe_labels(dataset, preprocessing);
  if (dataset.present("training_ranges", preprocessing.training_ranges)) {
    describe_ranges(dataset.section("training_ranges"), *preprocessing.training_ranges);
  }
}

}  // namespace voxwarp
