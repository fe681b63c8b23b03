// ITK's series reader stacks whatever it is given at an average distance. Here the slices and
// frames are checked and placed, and ITK decodes their pixels.
#include <algorithm>
#include <map>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/voxels.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

struct Slice : DicomFrame {
  const DicomHeader* file;
  std::size_t frame;

  std::string name() const {
    const std::string own = file->path.filename().string();
    return file->frames.size() > 1 ? fmt::format("frame {} of {}", frame + 1, own) : own;
  }
};

std::vector<DicomHeader> only_series(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files(fs::directory_iterator(folder, error), {});
  if (error) throw InputError("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(files);
  std::map<std::string, std::vector<DicomHeader>> series;
  for (const fs::path& file : files) {
    if (is_hidden(file) || !is_dicom_file(file)) continue;
    if (const auto slice = read_dicom_header(file)) series[slice->series].push_back(*slice);
  }
  if (series.size() == 1) return series.begin()->second;
  if (series.empty()) {
    for (const fs::path& file : files) {
      if (!is_hidden(file) && is_dicom_file(file)) refuse_structure_set(file);
    }
    throw InputError(
        "{} is a folder with no DICOM slices in it\n"
        "  give each scan's file, as in FOLDER/*.nii.gz, or the folder that directly holds the "
        "slices of one DICOM series",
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

void check_alike(const fs::path& source, const std::vector<Slice>& slices) {
  const Slice& first = slices[0];
  for (const Slice& slice : slices) {
    const auto refuse = [&](std::string_view problem, std::string_view remedy) {
      throw InputError("{}: {} {}\n  {}", source.string(), slice.name(), problem, remedy);
    };
    if (!slice.position_lps || slice.directions.empty()) {
      refuse("does not say where in the patient it lies",
             "frames in time are no volume; or export the original series, with Image Position and "
             "Image Orientation");
    }
    if (slice.spacing_mm.empty()) {
      refuse("does not say how large its pixels are",
             "export the original series, with Pixel Spacing");
    }
    const auto is_close = [](double a, double b) { return std::abs(a - b) < 1e-3; };
    if (!std::ranges::equal(slice.directions, first.directions, is_close)) {
      refuse("is not parallel to " + first.name(),
             "move localisers and other views out of the folder");
    }
    if (slice.file->extent != first.file->extent ||
        !std::ranges::equal(slice.spacing_mm, first.spacing_mm, is_close)) {
      refuse("differs from " + first.name() + " in its size or pixel spacing",
             "keep one volume's slices in the folder");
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
    return fmt::format("{} and {}", slices[n].name(), slices[n + 1].name());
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

std::vector<DicomHeader> only_file(const fs::path& path) {
  const std::optional<DicomHeader> header = read_dicom_header(path);
  if (header) return {*header};
  refuse_structure_set(path);
  throw InputError("{} is a DICOM file that holds no image", path.string());
}

}  // namespace

StoredVolume read_dicom(const fs::path& path) {
  const std::vector<DicomHeader> files = is_directory(path) ? only_series(path) : only_file(path);
  std::vector<Slice> slices;
  for (const DicomHeader& file : files) {
    for (std::size_t n = 0; n < file.frames.size(); ++n)
      slices.push_back({file.frames[n], &file, n});
  }
  if (slices.size() == 1) {
    throw InputError("{} is one DICOM slice\n  give the folder that holds its whole series",
                     files[0].path.string());
  }
  check_alike(path, slices);
  const Vec3 step = stack_evenly(path, slices);

  const Extent plane = files[0].extent;
  Image volume = volume_of_sizes(path.string(), {plane.i, plane.j, std::ssize(slices)});
  const std::vector<double>& d = slices[0].directions;
  const std::vector<double>& mm = slices[0].spacing_mm;
  const auto along = [&](int first, double size_mm) {
    const Vec3 direction{d[first], d[first + 1], d[first + 2]};
    return (size_mm / length(direction)) * direction;
  };
  volume.grid.voxel_to_lps = {{{along(0, mm[1]), along(3, mm[0]), step}}, *slices[0].position_lps};
  volume.values.reserve(value_count(volume));
  const DicomHeader* decoded = nullptr;
  std::vector<float> pixels;
  for (const Slice& slice : slices) {
    if (std::exchange(decoded, slice.file) != slice.file) pixels = read_dicom_pixels(*decoded);
    if (std::ssize(pixels) != plane.voxels() * std::ssize(decoded->frames))
      refuse_cut_short(decoded->path);
    for (const float pixel :
         std::span(pixels).subspan(slice.frame * plane.voxels(), plane.voxels()))
      volume.values.push_back(
          static_cast<float>(slice.slope * std::round(pixel) + slice.intercept));
  }
  return {std::move(volume)};
}

}  // namespace voxwarp
