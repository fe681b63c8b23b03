// ITK's series reader stacks whatever it is given at an average distance. Here the slices are
// checked first, and ITK decodes each one.
#include <algorithm>
#include <map>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/voxels.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

using Slice = DicomHeader;

std::vector<Slice> only_series(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files(fs::directory_iterator(folder, error), {});
  if (error) throw InputError("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  std::map<std::string, std::vector<Slice>> series;
  for (const fs::path& file : files) {
    if (is_hidden(file) || !is_dicom_file(file)) continue;
    if (const auto slice = read_dicom_header(file)) series[slice->series].push_back(*slice);
  }
  if (series.size() == 1) return series.begin()->second;
  if (series.empty()) {
    throw InputError(
        "{} is a folder with no DICOM slices in it\n"
        "  give a volume's file, or the folder that itself holds the slices of one series",
        folder.string());
  }
  std::string list;
  for (const auto& [id, slices] : series) {
    list +=
        fmt::format("\n  {} slices, from {}", slices.size(), slices[0].path.filename().string());
  }
  throw InputError(
      "{} holds {} DICOM series, where one is expected{}\n"
      "  put each series in a folder of its own, or convert them with dcm2niix",
      folder.string(), series.size(), list);
}

void check_parallel(const fs::path& folder, const std::vector<Slice>& slices) {
  for (const Slice& slice : slices) {
    if (slice.frames > 1) {
      throw InputError(
          "{} holds {} DICOM files with several frames each: a time series, or a volume in "
          "parts\n  give one of the files, or convert them with dcm2niix",
          folder.string(), slices.size());
    }
    if (!slice.position_lps || slice.directions.size() != 6) {
      throw InputError(
          "{} does not say where in the patient it lies\n"
          "  export the original series, with Image Position and Image Orientation",
          slice.path.string());
    }
    const auto is_close = [](double a, double b) { return std::abs(a - b) < 1e-3; };
    if (!std::ranges::equal(slice.directions, slices[0].directions, is_close)) {
      throw InputError(
          "{} is not parallel to {}\n  move localisers and other views out of the folder",
          slice.path.string(), slices[0].path.filename().string());
    }
  }
}

// Sorts the slices along their normal, and returns the step from one to the next. A tilted gantry
// makes that oblique to the slices, which gives a sheared grid.
Vec3 stack_evenly(const fs::path& folder, std::vector<Slice>& slices) {
  constexpr double kSamePlaceMm = 1e-3;
  // A share of the step. Positions are often rounded to a tenth of a millimetre.
  constexpr double kUnevenness = 0.25;
  const std::vector<double> d = slices[0].directions;
  const Vec3 normal = cross({d[0], d[1], d[2]}, {d[3], d[4], d[5]});
  const auto height = [&](const Slice& slice) { return dot(normal, *slice.position_lps); };
  std::ranges::stable_sort(slices, {}, height);

  std::vector<double> gaps(slices.size() - 1);
  for (std::size_t n = 0; n < gaps.size(); ++n) gaps[n] = height(slices[n + 1]) - height(slices[n]);
  const auto neighbours = [&](auto gap) {
    const std::size_t n = gap - gaps.begin();
    return fmt::format("{} and {}", slices[n].path.filename().string(),
                       slices[n + 1].path.filename().string());
  };
  const auto [smallest, largest] = std::ranges::minmax_element(gaps);
  if (*smallest < kSamePlaceMm) {
    throw InputError(
        "{} has several slices in one place, such as {}: a time series, several echoes, or "
        "copies\n  keep one volume's slices, or split them with dcm2niix",
        folder.string(), neighbours(smallest));
  }

  const Vec3 first = *slices.front().position_lps;
  const Vec3 step = (1 / static_cast<double>(gaps.size())) * (*slices.back().position_lps - first);
  for (std::size_t n = 0; n < slices.size(); ++n) {
    const Vec3 expected = first + static_cast<double>(n) * step;
    if (length(*slices[n].position_lps - expected) <= kUnevenness * length(step)) continue;
    throw InputError(
        "{} has missing or unevenly spaced slices: {} are {:.4g} mm apart, and others {:.4g} mm\n"
        "  export the whole series again, or resample it with dcm2niix",
        folder.string(), neighbours(largest), *largest, *smallest);
  }
  return step;
}

}  // namespace

StoredVolume read_dicom_file(const fs::path& path) {
  const std::optional<Slice> slice = read_dicom_header(path);
  if (!slice) throw InputError("{} is a DICOM file that holds no image", path.string());
  if (slice->frames == 1) {
    throw InputError("{} is one DICOM slice\n  give the folder that holds its whole series",
                     path.string());
  }
  return read_with_itk(path, Format::dicom);
}

StoredVolume read_dicom_folder(const fs::path& folder) {
  std::vector<Slice> slices = only_series(folder);
  if (slices.size() == 1) return read_dicom_file(slices[0].path);
  check_parallel(folder, slices);
  const Vec3 step = stack_evenly(folder, slices);

  Image volume;
  for (const Slice& slice : slices) {
    const Image plane = read_with_itk(slice.path, Format::dicom).volume;
    const Extent extent = plane.extent();
    if (volume.values.empty()) {
      volume = volume_of_sizes(folder.string(), {extent.i, extent.j, std::ssize(slices)});
      volume.grid.voxel_to_lps = plane.grid.voxel_to_lps;
      volume.values.reserve(value_count(volume));
    }
    const Vec3 spacing_change = plane.grid.spacing_mm() - volume.grid.spacing_mm();
    if (extent.i != volume.extent().i || extent.j != volume.extent().j || plane.channels != 1 ||
        std::hypot(spacing_change.x, spacing_change.y) > 1e-3) {
      throw InputError(
          "{} differs from {} in its size or pixel spacing\n  keep one volume's slices in the "
          "folder",
          slice.path.string(), slices[0].path.filename().string());
    }
    volume.values.insert(volume.values.end(), plane.values.begin(), plane.values.end());
  }
  volume.grid.voxel_to_lps.linear.columns[2] = step;
  volume.grid.voxel_to_lps.offset = *slices[0].position_lps;
  return {std::move(volume)};
}

}  // namespace voxwarp
