#include "data/io/volume_file.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/limits.h"
#include "data/io/paths.h"
#include "data/io/warn_once.h"

namespace voxwarp {
namespace {

// NaN usually marks the outside of a mask, so it becomes the background: 0, or air in a CT.
void replace_not_finite(Image& volume, const std::string& name) {
  const Index count = count_not_finite(volume);
  if (count == 0) return;
  if (count == value_count(volume)) {
    throw InputError("{} holds nothing but NaN or infinite values", name);
  }
  float background = 0;
  float highest = std::numeric_limits<float>::lowest();
  for (const float value : volume.values) {
    if (!std::isfinite(value)) continue;
    background = std::min(background, value);
    highest = std::max(highest, value);
  }
  for (float& value : volume.values) {
    if (!std::isfinite(value)) value = value > 0 ? highest : background;
  }
  warn_once(fmt::format(
      "{}: {} of its values are NaN or infinite\n  NaN and -inf are read as {:g}, and +inf as {:g}",
      name, count, background, highest));
}

// A file that stores ids with a slope gives them back only nearly whole.
bool round_if_nearly_whole(Image& label, float tolerance) {
  const auto is_near = [=](float value) {
    return std::abs(value - std::round(value)) <= tolerance;
  };
  if (!std::ranges::all_of(label.values, is_near)) return false;
  for (float& value : label.values) value = std::round(value);
  return true;
}

void check_ids(const Image& label_map, ValueRange range, const std::string& name) {
  if (std::max(-range.low, range.high) > kLargestLabelId) {
    throw InputError(
        "{} has values from {:g} to {:g}, which are not ids: at most {} whole numbers below 2^63\n"
        "  is it an image, not a label?",
        name, range.low, range.high, kMostLabelIds);
  }
  if (range.high - range.low < kMostLabelIds) return;
  if (const Index count = std::ssize(label_ids(label_map)); count > kMostLabelIds) {
    throw InputError("{} has {} different ids, and the limit is {}\n  is it an image, not a label?",
                     name, count, kMostLabelIds);
  }
}

/// The luma of Rec. 601, which is what a JPEG file holds at full resolution.
Image grey_of(const Image& colours) {
  Image grey = Image::filled(colours.grid);
  for (std::size_t n = 0; n < grey.values.size(); ++n) {
    const float* pixel = &colours.values[3 * n];
    grey.values[n] = 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
  }
  return grey;
}

NumberType smallest_type(const Image& label) {
  if (const std::vector<LabelId>& ids = label.large_ids; !ids.empty()) {
    const auto fit = [&]<class Number>(Number) {
      return std::in_range<Number>(ids.front()) && std::in_range<Number>(ids.back());
    };
    return fit(std::int32_t{})    ? NumberType::i32
           : fit(std::uint32_t{}) ? NumberType::u32
                                  : NumberType::i64;
  }
  const ValueRange range = value_range(label);
  const auto holds = [&](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    return range.low >= Limits::min() && range.high <= Limits::max();
  };
  if (!has_whole_values(label)) return NumberType::f32;
  if (holds(std::uint8_t{})) return NumberType::u8;
  if (holds(std::int16_t{})) return NumberType::i16;
  return holds(std::uint16_t{}) ? NumberType::u16 : NumberType::i32;
}

}  // namespace

std::string to_string(const VolumeSource& source) {
  return source.path.string() + (source.h5_dataset.empty() ? "" : ":" + source.h5_dataset);
}

Image read_volume(const VolumeSource& source) {
  Image volume = read_stored_volume(source).volume;
  replace_not_finite(volume, to_string(source));
  return volume;
}

Image read_volume_with_ids(const VolumeSource& source) {
  LargeIds ids;
  Image volume = read_stored_volume(source, &ids).volume;
  const auto has_fraction = [](float value) { return std::abs(value - std::round(value)) > 0; };
  if (ids.overflows() || (!ids.empty() && std::ranges::any_of(volume.values, has_fraction)))
    return read_volume(source);
  replace_not_finite(volume, to_string(source));
  ids.renumber(volume);
  return volume;
}

Image read_image(const VolumeSource& source) {
  StoredVolume stored = read_stored_volume(source);
  if (stored.channels == Channels::colours) stored.volume = grey_of(stored.volume);
  if (const int channels = stored.volume.channels; channels > 1) {
    const std::string what =
        stored.channels == Channels::series
            ? fmt::format("a time series or a stack of {} volumes", channels)
            : fmt::format("a vector or colour image with {} values for each voxel", channels);
    throw InputError(
        "{} is {}, where one 3D volume is expected\n"
        "  save one of them, or their mean, as a file of its own",
        to_string(source), what);
  }
  replace_not_finite(stored.volume, to_string(source));
  return std::move(stored.volume);
}

Image read_label(const VolumeSource& source) {
  Image label = read_volume_with_ids(source);
  if (is_picture(source.path) && label.channels > 1) {
    throw InputError(
        "{} is in colour, where a label has one id for each pixel\n  save it as grey, or with a "
        "palette and no transparency",
        to_string(source));
  }
  return checked_label(std::move(label), to_string(source));
}

Image checked_label(Image label, const std::string& name) {
  constexpr float kMaskTolerance = 1e-4F;
  constexpr float kIdTolerance = 0.02F;

  if (!label.large_ids.empty() && label.channels == 1) return label;
  const ValueRange range = value_range(label);
  if (range.low >= -kMaskTolerance && range.high <= 1 + kMaskTolerance) {
    if (!has_whole_values(label) && !round_if_nearly_whole(label, kMaskTolerance)) {
      for (float& value : label.values) value = std::clamp(value, 0.0F, 1.0F);
    }
    return label;
  }
  if (label.channels > 1) {
    throw InputError(
        "{} is a stack of {} masks with values from {:g} to {:g}\n"
        "  a stack's values must be between 0 and 1; or save one 3D map of whole-number ids",
        name, label.channels, range.low, range.high);
  }
  if (!has_whole_values(label) && !round_if_nearly_whole(label, kIdTolerance)) {
    throw InputError(
        "{} is not a label: its values run from {:g} to {:g}, and are not whole numbers\n"
        "  a label has whole-number ids, or values between 0 and 1; resample one by nearest "
        "neighbour",
        name, range.low, range.high);
  }
  check_ids(label, range, name);
  return label;
}

void check_volume_output_name(const std::filesystem::path& path) {
  refuse_dicom_output(path);
  const std::optional<Extension> extension = extension_of(path);
  if (extension && (extension->format == Format::nifti || extension->text == ".nrrd" ||
                    extension->text == ".mha")) {
    return;
  }
  throw InputError("cannot write a volume as {}\n  end the name with .nii.gz, .nii, .nrrd or .mha",
                   path.string());
}

void write_volume(const std::filesystem::path& path, const Image& volume, VolumeKind kind) {
  if (is_picture(path) && kind <= VolumeKind::label) {
    if (kind == VolumeKind::label && extension_of(path).value().format == Format::jpeg)
      throw InputError("JPEG would blur the ids of {}\n  end the name with .png", path.string());
    return write_picture(path, volume);
  }
  check_volume_output_name(path);
  const Extent extent = volume.extent();
  expect(std::ssize(volume.values) == value_count(volume) &&
             std::max({extent.i, extent.j, extent.k, volume.channels}) <= kLongestAxis,
         "write_volume: {} values for {} channels of {}", volume.values.size(), volume.channels,
         to_string(extent));
  const bool is_label = kind == VolumeKind::label || !volume.large_ids.empty();
  const Storage storage{is_label ? smallest_type(volume) : NumberType::f32,
                        kind == VolumeKind::vectors              ? Channels::vectors
                        : kind == VolumeKind::symmetric_matrices ? Channels::symmetric_matrices
                        : kind == VolumeKind::fsl_field          ? Channels::fsl_field
                        : kind == VolumeKind::niftyreg_displacements
                            ? Channels::niftyreg_displacements
                            : Channels::series};
  const std::string_view extension = extension_of(path).value().text;
  AtomicFile file(path);
  if (extension == ".nii.gz") append_gzip(file, nifti_bytes(volume, storage));
  if (extension == ".nii") append_plain(file, nifti_bytes(volume, storage));
  if (extension == ".nrrd") write_nrrd(file, volume, storage);
  if (extension == ".mha") write_metaimage(file, volume, storage);
  file.commit();
}

}  // namespace voxwarp
