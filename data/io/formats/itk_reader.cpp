// ITK's ImageIOs, used directly and with no factory.
#include <itkGDCMImageIO.h>
#include <itkMINCImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <utility>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/itk_images.h"
#include "data/io/hdf5.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

// MINC's world is RAS. Newer versions of ITK can be built to convert it, and older ones never do.
template <class MincIo>
typename MincIo::Pointer make_minc_io() {
  auto io = MincIo::New();
  if constexpr (requires { io->SetRAStoLPS(false); }) io->SetRAStoLPS(false);
  return io;
}

itk::ImageIOBase::Pointer make_io(Format format) {
  if (format == Format::nrrd) return itk::NrrdImageIO::New().GetPointer();
  if (format == Format::metaimage) return itk::MetaImageIO::New().GetPointer();
  return make_minc_io<itk::MINCImageIO>().GetPointer();
}

/// Set by silence_libraries().
std::FILE* nowhere = nullptr;

/// MINC and netCDF print through C's stderr, and have no switch for that. Hold the HDF5 lock.
class MutedStderr {
 public:
  MutedStderr() : usual_(std::exchange(stderr, nowhere)) {}
  MutedStderr(const MutedStderr&) = delete;
  MutedStderr& operator=(const MutedStderr&) = delete;
  ~MutedStderr() { stderr = usual_; }

 private:
  std::FILE* usual_;
};

// The NRRD library keeps its errors in a global.
std::unique_lock<std::mutex> lock_library(Format format) {
  static std::mutex nrrd_mutex;
  if (format == Format::nrrd) return std::unique_lock(nrrd_mutex);

  return {};
}

// In the order of NumberType.
constexpr auto kComponents = [] {
  using Type = itk::IOComponentEnum;
  return std::array{Type::UCHAR, Type::CHAR,  Type::USHORT, Type::SHORT, Type::UINT,
                    Type::INT,   Type::ULONG, Type::LONG,   Type::FLOAT, Type::DOUBLE};
}();

NumberType number_type(const itk::ImageIOBase& io) {
  static_assert(sizeof(long) == sizeof(long long));
  if (io.GetComponentType() == itk::IOComponentEnum::ULONGLONG) return NumberType::u64;
  if (io.GetComponentType() == itk::IOComponentEnum::LONGLONG) return NumberType::i64;
  const auto* const found = std::ranges::find(kComponents, io.GetComponentType());
  if (found == kComponents.end()) {
    throw InputError("{} holds values of an unknown type\n  save it with integers or floats",
                     io.GetFileName());
  }
  return static_cast<NumberType>(found - kComponents.begin());
}

/// MONOCHROME1 says how to show values, but ITK inverts them. So it is given this copy of such a
/// file, in memory, which says MONOCHROME2.
class UninvertedDicom {
 public:
  UninvertedDicom(const fs::path& original, std::size_t photometry_at)
      : descriptor_(memfd_create("dicom", MFD_CLOEXEC)) {
    std::ofstream copy(path(), std::ios::binary);
    copy << std::ifstream(original, std::ios::binary).rdbuf();
    copy.seekp(static_cast<std::streamoff>(photometry_at)) << "MONOCHROME2" << std::flush;
    if (copy) return;
    close(descriptor_);
    throw RunError("cannot copy {} into memory", original.string());
  }
  UninvertedDicom(const UninvertedDicom&) = delete;
  UninvertedDicom& operator=(const UninvertedDicom&) = delete;
  ~UninvertedDicom() { close(descriptor_); }

  fs::path path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

Image describe(const itk::ImageIOBase& io) {
  const unsigned rank = io.GetNumberOfDimensions();
  std::vector<Index> sizes(std::max(rank, 3U), 1);
  for (unsigned axis = 0; axis < rank; ++axis)
    sizes[axis] = static_cast<Index>(io.GetDimensions(axis));
  if (io.GetNumberOfComponents() != 1) sizes.push_back(io.GetNumberOfComponents());
  Image volume = volume_of_sizes(io.GetFileName(), sizes);
  volume.grid.file_axes = rank < 3 ? 2 : 3;

  Affine& to_world = volume.grid.voxel_to_lps;
  const int space_axes = static_cast<int>(std::min(rank, 3U));
  for (int axis = 0; axis < space_axes; ++axis) {
    const std::vector<double> direction = io.GetDirection(axis);
    for (int row = 0; row < space_axes; ++row) {
      to_world.linear.columns[axis][row] = io.GetSpacing(axis) * direction[row];
    }
    to_world.offset[axis] = io.GetOrigin(axis);
  }
  if (rank == 4) volume.timing = {io.GetSpacing(3), io.GetOrigin(3)};
  // MINC's.
  if (itk::ExposeMetaData(io.GetMetaDataDictionary(), "tstep", volume.timing.step))
    itk::ExposeMetaData(io.GetMetaDataDictionary(), "tstart", volume.timing.start);
  return volume;
}

void read_values(itk::ImageIOBase& io, Encoding encoding, Image& volume) {
  itk::ImageIORegion whole(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < whole.GetImageDimension(); ++axis) {
    whole.SetSize(axis, io.GetDimensions(axis));
  }
  io.SetIORegion(whole);

  const NumberType type = encoding.type = number_type(io);
  const auto bytes = std::make_unique_for_overwrite<char[]>(value_count(volume) * size_of(type));
  io.Read(bytes.get());
  volume.values.resize(value_count(volume));
  decode(bytes.get(), encoding, volume.values);
  const int components = static_cast<int>(io.GetNumberOfComponents());
  interleave_planes(volume, volume.channels / components);
}

void refuse_damaged(std::string_view part, const fs::path& path) {
  throw InputError(
      "cannot read the {} of {}\n  it is cut short, damaged or not in the format that its name "
      "says; copy or export it again",
      part, path.string());
}

void silence_libraries() {
  std::cout.rdbuf(nullptr);
  std::cerr.rdbuf(nullptr);
  nowhere = std::fopen("/dev/null", "we");
}

std::vector<float> read_dicom_pixels(const DicomHeader& file) try {
  std::optional<UninvertedDicom> copy;
  if (file.monochrome1_at) copy.emplace(file.path, *file.monochrome1_at);
  const auto io = itk::GDCMImageIO::New();
  io->SetFileName((copy ? copy->path() : file.path).string());
  io->ReadImageInformation();
  Image frames = describe(*io);
  // ITK applies one slope to all the frames, and for some kinds of file none.
  const double slope = io->GetRescaleSlope();
  read_values(*io, {.slope = 1 / slope, .intercept = -io->GetRescaleIntercept() / slope}, frames);
  return std::move(frames.values);
} catch (const InputError&) {
  throw;
} catch (const RunError&) {
  throw;
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception&) {
  refuse_damaged("values", file.path);
}

StoredVolume read_with_itk(const fs::path& path, Format format, LargeIds* ids) {
  const bool has_text_header = format == Format::nrrd || format == Format::metaimage;
  const TextHeader text = has_text_header ? read_text_header(path) : TextHeader{};
  const bool is_minc1 = format == Format::minc && minc_version(path) == 1;
  const auto lock = lock_library(format);
  std::optional<Hdf5Lock> hdf5;
  if (format == Format::minc) hdf5.emplace();
  std::optional<MutedStderr> muted;
  if (hdf5 && nowhere != nullptr) muted.emplace();
  const itk::ImageIOBase::Pointer io = make_io(format);
  io->SetFileName(path.string());
  std::string_view part = "header";
  try {
    io->ReadImageInformation();
    const itk::IOPixelEnum pixel = io->GetPixelType();
    if (pixel == itk::IOPixelEnum::RGB || pixel == itk::IOPixelEnum::RGBA) refuse_colour(path);
    Image volume = describe(*io);
    if (format == Format::minc) volume.grid.voxel_to_lps = kRasToLps * volume.grid.voxel_to_lps;
    if (text.voxel_to_lps) volume.grid.voxel_to_lps = *text.voxel_to_lps;
    if (text.timing) volume.timing = *text.timing;
    if (text.most_bytes && value_count(volume) * size_of(number_type(*io)) > *text.most_bytes) {
      refuse_cut_short(path);
    }
    part = "values";
    read_values(*io, {.ids = ids}, volume);
    const bool is_vector = io->GetNumberOfComponents() > 1 && !text.is_series;
    return {std::move(volume), is_vector ? Channels::vectors : Channels::series,
            text.vectors_to_lps};
  } catch (const itk::ExceptionObject&) {
    if (is_minc1) {
      throw InputError(
          "cannot read {}, a MINC 1 file, which not every build of ITK supports\n  convert it with "
          "mincconvert -2",
          path.string());
    }
    refuse_damaged(part, path);
  }
}

}  // namespace voxwarp
