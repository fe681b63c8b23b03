// Where each frame lies, by DICOM PS3.3: C.7.6.2 for slices, C.7.6.16 for functional groups,
// C.8.4.11 for nuclear medicine and C.8.8.3 for doses. ITK takes every file for an even stack.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/io/formats/dicom_elements.h"
#include "data/io/formats/formats.h"

namespace voxwarp {
namespace {

enum : DicomElements::Tag {
  kStorageClass = 0x0002'0002,
  kImageType = 0x0008'0008,
  kBetweenSlices = 0x0018'0088,
  kSeries = 0x0020'000e,
  kPosition = 0x0020'0032,
  kOrientation = 0x0020'0037,
  kPositionGroup = 0x0020'9113,
  kOrientationGroup = 0x0020'9116,
  kSamplesPerPixel = 0x0028'0002,
  kPhotometry = 0x0028'0004,
  kFrames = 0x0028'0008,
  kRows = 0x0028'0010,
  kColumns = 0x0028'0011,
  kPixelSpacing = 0x0028'0030,
  kBitsAllocated = 0x0028'0100,
  kBitsStored = 0x0028'0101,
  kIntercept = 0x0028'1052,
  kSlope = 0x0028'1053,
  kMeasuresGroup = 0x0028'9110,
  kValuesGroup = 0x0028'9145,
  kDetectors = 0x0054'0022,
  kDoseOffsets = 0x3004'000c,
  kDoseScaling = 0x3004'000e,
  kSharedGroups = 0x5200'9229,
  kGroupsOfFrames = 0x5200'9230,
};

// CT, MR and PET.
constexpr std::array<std::string_view, 3> kSliceClasses = {
    "1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.4", "1.2.840.10008.5.1.4.1.1.128"};

/// Returns the size of the whole file's pixels.
Extent check_pixels(const DicomElements& elements, const std::filesystem::path& path) {
  const std::string name = path.string();
  if (elements.binary_number(kSamplesPerPixel) > 1 ||
      elements.text(kPhotometry).starts_with("PALETTE")) {
    refuse_colour(path);
  }
  if (elements.text(kImageType).find("MOSAIC") != std::string_view::npos) {
    throw InputError("{} is a Siemens mosaic of slices\n  convert the series with dcm2niix", name);
  }
  const Index bits = elements.binary_number(kBitsAllocated);
  const Index used_bits = elements.binary_number(kBitsStored);
  if ((bits != 8 && bits != 16 && bits != 32) || used_bits < 1 || used_bits > bits) {
    throw InputError("{} has pixels of {} bits, stored in {}\n  export it with 8, 16 or 32", name,
                     used_bits, bits);
  }
  // Some writers reverse all four bytes of such a pixel, and others each half by itself.
  if (bits == 32 && elements.is_big_endian()) {
    throw InputError(
        "{} has big-endian pixels of 32 bits, whose order of bytes differs between writers\n"
        "  export it again as little-endian",
        name);
  }
  const std::vector<double> frames = elements.text_numbers(kFrames);
  const Image size =
      volume_of_sizes(name, {elements.binary_number(kColumns), elements.binary_number(kRows),
                             frames.empty() ? 1 : std::lround(std::clamp(frames[0], 1.0, 1e9))});
  if (!elements.is_encapsulated(DicomElements::kPixels) &&
      std::ssize(elements.bytes(DicomElements::kPixels)) < value_count(size) * bits / 8)
    refuse_cut_short(path);
  return size.extent();
}

/// Replaces what `elements` state of a frame, themselves or in functional groups.
void update(DicomFrame& frame, const DicomElements& elements, bool has_groups = true) {
  const auto take = [&](DicomElements::Tag tag, std::size_t count, const auto& use) {
    if (const std::vector<double> numbers = elements.text_numbers(tag); numbers.size() == count)
      use(numbers);
  };
  take(kPosition, 3, [&](const auto& at) { frame.position_lps = Vec3{at[0], at[1], at[2]}; });
  take(kOrientation, 6, [&](const auto& cosines) { frame.directions = cosines; });
  take(kPixelSpacing, 2, [&](const auto& mm) { frame.spacing_mm = mm; });
  take(kIntercept, 1, [&](const auto& one) { frame.intercept = one[0]; });
  for (const DicomElements::Tag tag : {kSlope, kDoseScaling})
    take(tag, 1, [&](const auto& one) { frame.slope = one[0]; });
  if (!has_groups) return;
  for (const auto group : {kPositionGroup, kOrientationGroup, kMeasuresGroup, kValuesGroup}) {
    for (const DicomElements& item : elements.items(group)) update(frame, item, false);
  }
}

/// Of each frame from the first, along the normal, in a file that has no position for each.
std::vector<double> offsets_mm(const DicomElements& elements, int frames) {
  std::vector<double> offsets = elements.text_numbers(kDoseOffsets);
  const std::vector<double> step = elements.text_numbers(kBetweenSlices);
  const bool is_spect = elements.text(kImageType).find("RECON TOMO") != std::string_view::npos;
  for (int n = 0; is_spect && step.size() == 1 && n < frames; ++n) offsets.push_back(n * step[0]);
  return offsets;
}

}  // namespace

void refuse_structure_set(const std::filesystem::path& path) {
  constexpr std::string_view kStructureSet = "1.2.840.10008.5.1.4.1.1.481.3";
  const std::string bytes = InputFile(path).read_up_to(static_cast<Index>(file_size(path)));
  if (DicomElements(path, bytes).text(kStorageClass) != kStructureSet) return;
  throw InputError(
      "{} is a DICOM RTSTRUCT, which holds contours and no voxels\n  make a label of it with "
      "plastimatch convert --output-labelmap, or with dcmrtstruct2nii",
      path.string());
}

std::optional<DicomHeader> read_dicom_header(const std::filesystem::path& path) {
  const std::string bytes = InputFile(path).read_up_to(static_cast<Index>(file_size(path)));
  const DicomElements elements(path, bytes);
  if (!elements.has(DicomElements::kPixels)) {
    if (std::ranges::count(kSliceClasses, elements.text(kStorageClass)) > 0) refuse_cut_short(path);
    return {};
  }
  const Extent extent = check_pixels(elements, path);
  DicomFrame common;
  update(common, elements);
  for (const auto sequence : {kDetectors, kSharedGroups}) {
    for (const DicomElements& item : elements.items(sequence)) update(common, item);
  }

  std::vector<DicomFrame> frames(extent.k, common);
  const std::vector<DicomElements> groups = elements.items(kGroupsOfFrames);
  const std::vector<double> offsets = offsets_mm(elements, extent.k);
  const std::vector<double>& d = common.directions;
  for (std::size_t n = 0; n < frames.size(); ++n) {
    if (n > 0) frames[n].position_lps.reset();
    if (groups.size() == frames.size()) {
      update(frames[n], groups[n]);
    } else if (offsets.size() == frames.size() && common.position_lps && !d.empty()) {
      frames[n].position_lps =
          *common.position_lps +
          (offsets[n] - offsets[0]) * cross({d[0], d[1], d[2]}, {d[3], d[4], d[5]});
    }
  }
  DicomHeader header{
      path, std::string(elements.text(kSeries)), {extent.i, extent.j}, std::move(frames)};
  const std::string_view photometry = elements.bytes(kPhotometry);
  if (const std::size_t at = photometry.find("MONOCHROME1"); at != std::string_view::npos)
    header.monochrome1_at = photometry.data() + at - bytes.data();
  return header;
}

}  // namespace voxwarp
