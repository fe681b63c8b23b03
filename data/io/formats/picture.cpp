// PNG, JPEG and TIFF, through ITK.
#include <itkJPEGImageIO.h>
#include <itkPNGImageIO.h>
#include <itkTIFFImageIO.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/itk_images.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

itk::ImageIOBase::Pointer picture_io(const fs::path& path) {
  const Format format = extension_of(path).value().format;
  if (format == Format::png) return itk::PNGImageIO::New().GetPointer();
  if (format == Format::tiff) return itk::TIFFImageIO::New().GetPointer();
  const auto jpeg = itk::JPEGImageIO::New();
  jpeg->SetQuality(95);
  return jpeg.GetPointer();
}

/// ITK makes up the rest of a JPEG file that is cut short. A whole one has an end marker after the
/// segments that precede its pixels, which may hold a thumbnail with a marker of its own.
bool has_jpeg_end(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const auto byte = [&](std::size_t at) {
    return std::size_t{static_cast<unsigned char>(bytes[at])};
  };
  constexpr std::size_t kStartOfScan = 0xDA;
  std::size_t at = 2;
  while (at + 3 < bytes.size() && byte(at) == 0xFF && byte(at + 1) != kStartOfScan)
    at += byte(at + 1) == 0xFF ? 1 : 2 + 256 * byte(at + 2) + byte(at + 3);
  return bytes.find("\xFF\xD9", at) != std::string::npos;
}

/// Lays it on `ground`. `opaque` is the largest value of its type.
Image without_alpha(const Image& picture, float opaque, float ground) {
  const int colours = picture.channels - 1;
  Image flat = Image::filled(picture.grid, 0, colours);
  for (std::size_t n = 0; n < flat.values.size(); ++n) {
    const float* pixel = &picture.values[n / colours * picture.channels];
    flat.values[n] = std::round(std::lerp(ground, pixel[n % colours], pixel[colours] / opaque));
  }
  return flat;
}

bool is_all_grey(const Image& colours) {
  for (std::size_t n = 0; n < colours.values.size(); ++n) {
    if (colours.values[n] != colours.values[n - n % 3]) return false;
  }
  return true;
}

template <class Number>
void write_as(itk::ImageIOBase& io, const Image& picture) {
  std::vector<Number> numbers(picture.values.size());
  std::ranges::transform(picture.values, numbers.begin(), [](float value) {
    if constexpr (std::is_floating_point_v<Number>)
      return value;
    else
      return static_cast<Number>(std::lround(value));
  });
  io.SetComponentType(itk::ImageIOBase::MapPixelType<Number>::CType);
  io.Write(numbers.data());
}

}  // namespace

StoredVolume read_picture(const fs::path& path, LargeIds* ids) {
  const itk::ImageIOBase::Pointer io = picture_io(path);
  io->SetFileName(path.string());
  // A palette's indices are the ids of a label map.
  io->SetExpandRGBPalette(ids == nullptr);
  std::string_view part = "header";
  try {
    const bool is_jpeg = extension_of(path).value().format == Format::jpeg;
    if (is_jpeg ? !has_jpeg_end(path) : !io->CanReadFile(path.c_str()))
      refuse_damaged("pixels", path);
    io->ReadImageInformation();
    if (io->GetNumberOfDimensions() < 2) refuse_damaged(part, path);
    Image picture = describe(*io);
    if (picture.extent().k > 1) {
      throw InputError(
          "{} has {} pages, and does not say how far apart they are\n  save one of them, or all as "
          "NIfTI or NRRD with their spacing",
          path.string(), picture.extent().k);
    }
    // ITK garbles a grey TIFF that has transparency.
    if (picture.channels > (is_jpeg ? 3 : 4) ||
        (picture.channels == 2 && extension_of(path).value().format == Format::tiff)) {
      throw InputError("{} has {} values for each pixel\n  save it as grey or RGB", path.string(),
                       picture.channels);
    }
    // Dots per inch describe a print.
    picture.grid.voxel_to_lps = {};
    picture.grid.file_axes = 2;
    part = "values";
    read_values(*io, {.ids = ids}, picture);
    if (picture.channels % 2 == 0) {
      const float opaque = io->GetComponentSize() == 1   ? 255
                           : io->GetComponentSize() == 2 ? 65535
                                                         : 1;
      // A viewer shows what is transparent as white, and in a label it is the background.
      picture = without_alpha(picture, opaque, ids == nullptr ? opaque : 0);
    }
    if (picture.channels == 3 && is_all_grey(picture)) picture = picture.channel(0);
    const Channels kind = picture.channels == 3 ? Channels::colours : Channels::series;
    return {std::move(picture), kind};
  } catch (const itk::ExceptionObject&) {
    refuse_damaged(part, path);
  }
}

void write_picture(const fs::path& path, const Image& picture) {
  const Format format = extension_of(path).value().format;
  if (picture.extent().k > 1 || (picture.channels != 1 && picture.channels != 3)) {
    throw InputError(
        "cannot write {}, as the result is no grey or colour slice\n  end the name with .nii.gz",
        path.string());
  }
  const ValueRange range = value_range(picture);
  const bool is_whole = range.low >= 0 && has_whole_values(picture);
  const int bytes = !is_whole || range.high >= 65535.5F ? 4 : range.high >= 255.5F ? 2 : 1;
  if (bytes > (format == Format::jpeg  ? 1
               : format == Format::png ? 2
                                       : 4) ||
      !picture.large_ids.empty()) {
    throw InputError(
        "{} cannot hold fractions, or values from {:g} to {:g}\n  end the name with .tif or "
        ".nii.gz",
        path.string(), range.low, range.high);
  }
  const itk::ImageIOBase::Pointer io = picture_io(path);
  io->SetNumberOfDimensions(2);
  itk::ImageIORegion whole(2);
  for (int axis = 0; axis < 2; ++axis) {
    io->SetDimensions(axis, picture.extent()[axis]);
    io->SetSpacing(axis, 1);
    whole.SetSize(axis, picture.extent()[axis]);
  }
  io->SetIORegion(whole);
  io->SetNumberOfComponents(picture.channels);
  io->SetPixelType(picture.channels == 3 ? itk::IOPixelEnum::RGB : itk::IOPixelEnum::SCALAR);
  io->SetUseCompression(true);
  StagedFiles files;
  const fs::path draft = files.stage(path);
  fs::create_directories(fs::absolute(draft).parent_path());
  io->SetFileName(draft.string());
  try {
    (bytes == 1   ? write_as<std::uint8_t>
     : bytes == 2 ? write_as<std::uint16_t>
                  : write_as<float>)(*io, picture);
    // Not every one of ITK's writers notices a full disk.
    read_picture(draft, nullptr);
  } catch (const std::exception&) {
    throw RunError("cannot write {}\n  check that its disk has room", path.string());
  }
  files.commit({});
}

}  // namespace voxwarp
